import { useEffect, useState } from 'react';
import { post, request } from './request.ts';

type Asked = { arguments: { order: string; dollars: number } };
type Refund = { id: string; owner: string; path: string; expiresAt: number; data: Asked };

async function waiting(from = ''): Promise<Refund[]> {
  const { waits, after } = await (await request(`/api/waits${from}`)).json();
  return after ? [...waits, ...(await waiting(`?after=${after}`))] : waits;
}

function Row({ refund: { owner, path, data }, isOpen }: { refund: Refund; isOpen: boolean }) {
  const [outcome, setOutcome] = useState<{ text: string; mayRetry?: boolean }>();
  async function decide(value: boolean) {
    setOutcome({ text: 'Sending…' });
    try {
      // With `wait`, the answer comes once the payment has been made, or has failed.
      const { status, error } = await (await post(`/api${path}&wait=true`, { value })).json();
      setOutcome({
        text: !value ? 'Declined.' : status === 'done' ? 'Paid.' : `Not paid: ${error?.message ?? status}`,
      });
    } catch (error) {
      setOutcome({ text: `Not done: ${Object(error).message}`, mayRetry: true });
    }
  }
  const disabled = !isOpen || (outcome && !outcome.mayRetry);
  const state = isOpen ? 'Waiting.' : 'Decided elsewhere, or expired.';
  return (
    <div className="refund">
      <span>
        ${data.arguments.dollars} to {owner}, for order {data.arguments.order}
        <br />
        <output>{outcome?.text ?? state}</output>
      </span>
      <button type="button" disabled={disabled} onClick={() => decide(true)}>
        Approve
      </button>
      <button type="button" disabled={disabled} onClick={() => decide(false)}>
        Decline
      </button>
    </div>
  );
}

export function Desk() {
  const [{ seen, open, trouble }, setState] = useState({ seen: [] as Refund[], open: [] as Refund[], trouble: '' });
  useEffect(() => {
    // A row never leaves or moves, or the next one would slide under the pointer.
    const merged = (old: Refund[], now: Refund[]) => [...old, ...now.filter((a) => !old.some((b) => a.id === b.id))];
    const refresh = () =>
      waiting()
        .then((now) => setState((old) => ({ seen: merged(old.seen, now), open: now, trouble: '' })))
        .catch(({ message }) => setState((old) => ({ ...old, trouble: message })))
        .then(() => setTimeout(refresh, 2000));
    refresh();
  }, []);
  return (
    <>
      <h2>Refunds: {open.length} waiting</h2>
      <section>
        {seen.map((row) => (
          <Row key={row.id} refund={row} isOpen={open.some(({ id }) => id === row.id)} />
        ))}
      </section>
      <p role="alert">{trouble}</p>
    </>
  );
}
