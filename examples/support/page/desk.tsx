import { useEffect, useState } from 'react';
import { post, request } from './request.ts';

type Refund = { id: string; owner: string; path: string; data: { arguments: Record<string, string> }; gone?: true };

async function waiting(query = ''): Promise<Refund[]> {
  const { waits, after } = await (await request(`/api/waits${query}`)).json();
  return after ? [...waits, ...(await waiting(`?after=${after}`))] : waits;
}

function Row({ owner, path, data, gone }: Refund) {
  const [outcome, setOutcome] = useState('');
  function decide(value: boolean) {
    setOutcome('Sending…');
    // With `wait`, the response tells how the payment went.
    post(`/api${path}&wait=true`, { value })
      .then((response) => response.json())
      .then(({ error }) => setOutcome(!value ? 'Declined.' : error ? `Not paid: ${error.message}` : 'Paid.'))
      .catch(({ message }) => setOutcome(`Failed: ${message}`));
  }
  return (
    <fieldset disabled={gone || !/^(Failed|$)/.test(outcome)}>
      <span>
        ${data.arguments.dollars} to {owner}, for order {data.arguments.order}
        <output>{outcome || (gone ? 'Decided elsewhere, or expired.' : 'Waiting.')}</output>
      </span>
      <input type="button" value="Approve" onClick={() => decide(true)} />
      <input type="button" value="Decline" onClick={() => decide(false)} />
    </fieldset>
  );
}

// A row never leaves or moves, or the next would slide under the pointer.
const merged = (old: Refund[], now: Refund[]) => [
  ...new Map([...old.map((row): Refund => ({ ...row, gone: true })), ...now].map((row) => [row.id, row])).values(),
];

export function Desk() {
  const [rows, setRows] = useState<Refund[]>([]);
  const [trouble, setTrouble] = useState('');
  useEffect(() => {
    const refresh = () =>
      waiting()
        .then((now) => setRows((old) => merged(old, now)))
        .then(
          () => setTrouble(''),
          ({ message }) => setTrouble(message),
        )
        .then(() => setTimeout(refresh, 2000));
    refresh();
  }, []);
  return (
    <>
      <h2>Refunds: {rows.filter(({ gone }) => !gone).length} waiting</h2>
      <section>
        {rows.map((row) => (
          <Row key={row.id} {...row} />
        ))}
      </section>
      <p role="alert">{trouble}</p>
    </>
  );
}
