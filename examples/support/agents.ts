import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { agent, type Role, RolechartError, tool } from 'rolechart';
import { z } from 'zod';

const Caller = z.object({ customer: z.string() });

/** A file in `dir` stands for each call to a payment service. */
export function supportAgent(dir: string): Role {
  const refund = tool({
    name: 'refund',
    description: 'Pays back an order.',
    input: z.object({ order: z.string(), dollars: z.number().positive() }),
    needsApproval: true,
    // The key is the same after a restart, so doing it again pays nothing twice.
    idempotent: true,
    async run({ order, dollars }, { context, key }) {
      // Who is paid comes from the sign-in, and never from the model.
      const { customer } = Caller.parse(context);
      // Staff are shown the message of a RolechartError, and of no other error.
      if (dollars > 1000) throw new RolechartError('payment', 'The payment service takes at most $1000.');
      await mkdir(dir, { recursive: true });
      await writeFile(join(dir, encodeURIComponent(key).slice(-200)), JSON.stringify({ customer, order, dollars }));
      return `Refunded $${dollars} for order ${order}.`;
    },
  });

  const billing = agent({
    name: 'Billing',
    description: 'Charges, invoices and refunds.',
    instructions: 'You handle billing for a shop. Get the order number and the amount before you refund.',
    tools: [refund],
  });

  return agent({
    name: 'Support',
    instructions: 'You are the first line of support for a shop. Be brief. Hand anything about money to Billing.',
    handoffs: [billing],
  });
}
