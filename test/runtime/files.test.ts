import { expect, test } from 'vitest';
import { MAX_FILE_BYTES } from '../../src/runtime/base/files.ts';
import { toMessage } from '../../src/runtime/base/message.ts';
import { requestDigest } from '../../src/runtime/base/prompt-files.ts';

const bytes = Buffer.from(Array.from({ length: 200 }, (_, at) => 255 - at));
const base64 = bytes.toString('base64');
const filesOf = (...files) => toMessage({ content: '', files }, () => 'id').files;
const png = (data, more = {}) => ({ mediaType: 'image/png', data, ...more });

test.each([
  ['a Buffer', bytes],
  ['a view of a larger buffer', new Uint8Array([0, ...bytes, 0]).subarray(1, -1)],
  ['an ArrayBuffer', new Uint8Array(bytes).buffer],
  ['base64', base64],
  ['base64 in lines', `${base64.replace(/.{76}/g, '$&\r\n')}\n`],
  ['base64url', bytes.toString('base64url')],
  ['a data URL', `data:image/png;base64,${base64}`],
])('a file given as %s is the same frozen JSON', (_, data) => {
  const files = filesOf(png(data, { name: 'a.png' }));
  expect(files).toEqual([{ mediaType: 'image/png', data: base64, name: 'a.png' }]);
  expect([files, files[0]].every(Object.isFrozen)).toBe(true);
});

test('a media type has one spelling, and no files are no field', () => {
  const types = ['Image/JPG', 'audio/webm; codecs=opus'].map((mediaType) => filesOf({ mediaType, data: bytes })[0]);
  expect(types.map(({ mediaType }) => mediaType)).toEqual(['image/jpeg', 'audio/webm']);
  expect(toMessage({ content: '', files: [] }, () => 'id')).not.toHaveProperty('files');
});

test.each([
  [/never read/, [png('https://example.com/a.png')]],
  [/never read/, [png('photos/a.png')]],
  [/never read/, [png(new URL('https://example.com/a.png'))]],
  [/files\[1\], with no `mediaType`/, [png(bytes), { data: bytes }]],
  [/`mediaType`/, [null]],
  [/is empty/, [png('')]],
  [/`name`/, [png(bytes, { name: 3 })]],
  [/21 files, and the limit is 20/, Array(21).fill(png(bytes))],
  [/more than 20 MB/, [png(bytes), png(new Uint8Array(MAX_FILE_BYTES))]],
])('wrong files are refused: %s', (message, files) => {
  expect(() => filesOf(...files)).toThrow(message);
});

test('a file at the limit is taken as base64 too', () => {
  const data = Buffer.alloc(MAX_FILE_BYTES, 7).toString('base64');
  expect(filesOf(png(data))[0].data === data).toBe(true);
});

test('a call is known by the bytes of its files, even if no string could hold them all', () => {
  const keyOf = (files, count = 1) =>
    requestDigest({ messages: Array(count).fill({ role: 'user', content: '', files }) });
  expect(keyOf(filesOf(png(bytes)))).toBe(keyOf(JSON.parse(JSON.stringify(filesOf(png(base64))))));
  expect(keyOf(filesOf(png(bytes)))).not.toBe(keyOf(filesOf(png(bytes.subarray(1)))));
  expect(keyOf(filesOf(png(Buffer.alloc(1e6))), 1000)).toHaveLength(32);
});
