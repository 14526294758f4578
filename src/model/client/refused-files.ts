import type { Attachment } from '../../../machines/message.ts';
import { describeFile } from '../../runtime/base/files.ts';
import { askedFiles, filesOf, hasFiles, withoutFiles } from '../../runtime/base/prompt-files.ts';
import type { Send } from './attempts.ts';
import { Fault } from './faults.ts';

const ABOUT_FILES =
  /(?<![a-z])(?:images?|files?|audio|pdf|documents?|media|mime|multi.?modal|vision)(?![a-z])|mimetype|content.{0,40}string/i;

/** Groq answers 413 to too many tokens. Otherwise it is about bytes, which no shorter text would save. */
const isAboutFiles = ({ code, said, status }: Fault): boolean =>
  code === 'unsupported_file' || ABOUT_FILES.test(said) || (status === 413 && !/token/i.test(said));

/** Local servers refuse an image with a 500. */
const mayBeAboutFiles = (fault: unknown): fault is Fault =>
  fault instanceof Fault &&
  (fault.code === 'bad_request' ||
    ((['server', 'unknown_model', 'unsupported_file'].includes(fault.code) || fault.status === 413) &&
      isAboutFiles(fault)));

/**
 * A file that a server refuses stays in the conversation, where it would make every later call fail. So it fails the
 * call that asks about it, and after that a note takes its place.
 */
export function sparingFiles(model: string, send: Send): Send {
  const refused = new WeakSet<Attachment>();
  return async (request, options) => {
    if (!hasFiles(request)) return send(request, options);
    const asked = askedFiles(request);
    const earlier = request.messages.flatMap(filesOf).filter((file) => !refused.has(file) && !asked.includes(file));
    const without = (more: readonly Attachment[]) => {
      const isLeftOut = (file: Attachment): boolean => refused.has(file) || more.includes(file);
      return send(withoutFiles(request, isLeftOut, model, options.onWarning), options);
    };
    try {
      return await without([]).catch(async (fault) => {
        if (earlier.length === 0 || !mayBeAboutFiles(fault)) throw fault;
        const reply = await without(earlier);
        for (const file of earlier) refused.add(file);
        return reply;
      });
    } catch (fault) {
      if (asked.length === 0 || !mayBeAboutFiles(fault) || !isAboutFiles(fault)) throw fault;
      for (const file of asked) refused.add(file);
      const why = fault.status === 413 ? ' The request is too large.' : '';
      const message = `"${model}" cannot take the file ${asked.map(describeFile).join(' or ')}.${why}`;
      throw Object.assign(new Fault('unsupported_file', message, fault.said), { speaker: fault.speaker });
    }
  };
}
