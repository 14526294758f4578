const [list, status, template] = ['main', '#status', 'template'].map((query) => document.querySelector(query));
const headers = { Authorization: `Bearer ${location.hash.slice(1)}` };
let shown;

function rowOf({ customer, id, data }) {
  const row = template.content.cloneNode(true);
  row.querySelector('span').textContent =
    `$${data.arguments.dollars} to ${customer}, for order ${data.arguments.order}`;
  for (const button of row.querySelectorAll('button')) {
    const path = `/staff/refunds/${encodeURIComponent(customer)}/${id}/${button.value}`;
    button.onclick = () => fetch(path, { method: 'POST', headers }).then(refresh);
  }
  return row;
}

async function refresh() {
  const response = await fetch('/staff/refunds', { headers }).catch(() => {});
  const refunds = response?.ok ? await response.json() : [];
  const trouble = response ? 'Open the staff link that the server printed.' : 'The server cannot be reached.';
  status.textContent = !response?.ok ? trouble : refunds.length === 0 ? 'Nothing waits for approval.' : '';
  // Replacing a row under the pointer would lose the click.
  if (shown !== JSON.stringify(refunds)) list.replaceChildren(...refunds.map(rowOf));
  shown = JSON.stringify(refunds);
}

refresh();
setInterval(refresh, 2000);
