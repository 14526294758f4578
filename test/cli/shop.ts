// A program with two releases, chosen by RELEASE. Its effects are noted in the file LEDGER.
import { appendFileSync } from 'node:fs';
import { agent, ask, role, step, workflow } from 'rolechart';
import { setup } from 'xstate';

const effect = (name) => void (process.env.LEDGER && appendFileSync(process.env.LEDGER, `${name}\n`));

const seller = (release) =>
  role({
    name: 'Seller',
    actions: {
      Sell: {
        async run({ message, model, step, wait }) {
          const draft = await model.text(`Release ${release} at ${Date.now()}`);
          if (message.content === 'reserve') await step(`reserve ${release}`, () => effect('reserve'));
          await wait('approval', { data: draft });
          return step('ship', () => effect('ship') ?? 'shipped');
        },
      },
    },
  });

const oneStep = (name, src, more) =>
  workflow({
    name,
    machine: setup({ actors: { src } }).createMachine({
      context: ({ input }) => ({ input }),
      initial: 'working',
      states: {
        working: { invoke: { id: name, src: 'src', input: ({ context }) => context.input, onDone: 'done' } },
        done: { type: 'final' },
      },
    }),
    ...more,
  });

export const releaseOf = (release, versioning = {}) => ({
  seller: seller(release),
  sale: oneStep('sale', ask(seller(release)), versioning),
  greeter: agent({ name: 'Greeter', instructions: `Release ${release}` }),
});

export const chargeBy = (run) => oneStep('charge', step(run));

const { RELEASE = '1', KEEP } = process.env;
export const {
  seller: Seller,
  sale,
  greeter,
} = releaseOf(RELEASE, KEEP ? { version: 2, previous: [releaseOf('1').sale] } : {});
export const charge = chargeBy(() => effect('charge'));
export const model = {
  name: 'noted',
  call: async () => effect('model') ?? { text: 'A draft', toolCalls: [], finish: 'stop' },
};
