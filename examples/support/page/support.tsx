import { useState } from 'react';
import { customer } from './request.ts';
import { type Message, useSupport } from './use-support.ts';

const NOTES: Record<string, string> = {
  waiting: 'Your refund is waiting for approval.',
  held: 'This will be answered once your refund has been decided.',
  interrupted: 'Stopped.',
};

const textOf = ({ parts = [] }: Partial<Message> = {}) =>
  parts.map((part) => (part.type === 'text' && !part.providerMetadata?.rolechart?.retracted ? part.text : '')).join('');

export function Support() {
  const [text, setText] = useState('');
  const [refusal, setRefusal] = useState('');
  const { messages, unsent, trouble, send, stop } = useSupport((message, why) => {
    setText((since) => `${textOf(message)}\n${since}`.trim());
    setRefusal(why);
  });
  const submit = () => {
    if (text.trim()) send(text);
    setText('');
    setRefusal('');
  };
  return (
    <>
      <h2>Support for {customer}</h2>
      <main role="log">
        <div>
          {[...messages, ...unsent].map((message, at, all) => {
            const { from = 'Support', status = '', error } = message.metadata ?? {};
            return (
              <article key={message.id} className={message.role}>
                <b>{message.role === 'user' ? 'You' : from}</b>
                <span>{textOf(message)}</span>
                <i>{unsent.includes(message) ? 'Waiting to be sent…' : (error?.message ?? NOTES[status])}</i>
                {error && <input type="button" value="Write again" onClick={() => setText(textOf(all[at - 1]))} />}
              </article>
            );
          })}
        </div>
      </main>
      <p role="alert">{trouble || refusal}</p>
      <footer>
        <textarea
          aria-label="Message"
          placeholder="Try: Refund $25 for order 1042"
          value={text}
          onChange={({ target }) => setText(target.value)}
          onKeyDown={(event) => {
            if (event.key !== 'Enter' || event.shiftKey || event.nativeEvent.isComposing) return;
            event.preventDefault();
            submit();
          }}
        />
        {/* Both stay, so a second click never lands on the other. */}
        <input type="button" value="Send" disabled={!text.trim()} onClick={submit} />
        <input type="button" value="Stop" disabled={!stop} onClick={({ detail }) => detail < 2 && stop?.()} />
      </footer>
    </>
  );
}
