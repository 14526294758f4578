import { inspect } from 'node:util';
import { ModelError } from '../../runtime/api/errors.ts';
import type { Fault } from './faults.ts';

const QUOTED_CHARACTERS = 300;

/** One line, without any secret. It has no cause, since an SDK's errors hold the request and what the server sent. */
export function published({ code, message, said, speaker }: Fault, given: readonly string[]): ModelError {
  // A header's value may be a scheme and a key.
  const secrets = given.flatMap((secret) => [secret, secret.replace(/^\w+ /, '')]);
  const quote = redact(said, secrets);
  const shown = quote.length > QUOTED_CHARACTERS ? `${quote.slice(0, QUOTED_CHARACTERS)}…` : quote;
  // A placeholder key such as "ollama" may well be a word of our own message, or a part of the URL.
  const ours = redact(message, secrets.filter(isLong));
  return new ModelError(code, shown ? `${ours} ${speaker} said: ${shown}` : ours);
}

/** A crash is passed on as it is, unless a secret is in it: then only its name and its message are. */
export function withoutSecrets(error: unknown, secrets: readonly string[]): unknown {
  const whole = inspect(error, { depth: 8, maxStringLength: null });
  if (!secrets.some((secret) => secret && whole.includes(secret))) return error;
  const { name = 'Error', message = error } = Object(error);
  return Object.assign(new Error(redact(String(message), secrets)), { name });
}

function isLong(secret: string): boolean {
  return secret.length >= 12;
}

export function redact(text: string, secrets: readonly string[]): string {
  const patterns = secrets
    .filter(Boolean)
    .flatMap((secret) => [
      secret,
      new URLSearchParams({ s: secret }).toString().slice(2),
      JSON.stringify(secret).slice(1, -1),
    ])
    .sort((a, b) => b.length - a.length)
    .map((secret) => {
      const literal = secret.replace(/[^\w]/g, (character) => `\\${character}`);
      return isLong(secret) ? literal : `(?<![a-z\\d])${literal}(?![a-z\\d])`;
    });
  // Servers also quote a key in part, with stars for its middle.
  const partial = String.raw`[\w-]{0,20}\*{3,}[\w-]{0,20}|\bsk-[\w-]{8,}`;
  // Bedrock's provider keeps its `apiKey` to itself, so that is known only by its form.
  const unknown = String.raw`\b(?:ABSK|bedrock-api-key-|(?<=Bearer ))[\w+/=.-]{20,}`;
  return text
    .replace(new RegExp([...patterns, unknown, partial].join('|'), 'gi'), '[redacted]')
    .replace(/[\s\p{Cc}]+/gu, ' ')
    .trim();
}
