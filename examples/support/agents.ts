import { agent, type Role, tool } from 'rolechart';
import { z } from 'zod';

export type Pay = (refund: { customer: string; order: string; dollars: number }, key: string) => unknown;

export function supportAgent(pay: Pay): Role {
  const refund = tool({
    name: 'refund',
    description: 'Pays back an order.',
    input: z.object({ order: z.string(), dollars: z.number().positive() }),
    needsApproval: true,
    approvalTimeoutMs: 24 * 3_600_000,
    // The key is the same after a restart, so the payment service pays nothing twice.
    idempotent: true,
    async run({ order, dollars }, { context, key }) {
      // Who is paid comes from the sign-in, never from the model.
      await pay({ customer: z.string().parse(Object(context).customer), order, dollars }, key);
      return `Refunded $${dollars} for order ${order}.`;
    },
  });
  const billing = agent({
    name: 'Billing',
    description: 'Charges and refunds.',
    instructions: 'Get the order number and the amount before you refund.',
    tools: [refund],
  });
  return agent({
    name: 'Support',
    instructions: 'You answer for a shop. Be brief. Hand anything about money to Billing.',
    handoffs: [billing],
  });
}
