import { scripted } from 'rolechart/testing';
import { expect, test } from 'vitest';
import { actor, never, settle, testSystem } from '../support.ts';

test('code that tries again after every error stops once it is cancelled, and starves nobody', async () => {
  let tries = 0;
  const stubborn = actor('Stubborn', async ({ model }) => {
    while (++tries < 100_000) await model.text('Speak.').catch(() => {});
  });
  const handle = testSystem({ model: scripted(never) }).spawn(stubborn);
  const asked = handle.ask('Go.');
  await settle();
  await handle.interrupt();
  await settle();
  expect([(await asked).interrupted, tries]).toEqual([true, 1002]);
});
