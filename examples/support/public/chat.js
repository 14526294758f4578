const API = '/api/roles/Support/conversations/chat';
const [log, status, stop, form] = ['#log', '#status', '#stop', 'form'].map((query) => document.querySelector(query));

// The stand-in for signing in: /?as=bob is another customer.
const customer = new URLSearchParams(location.search).get('as') ?? 'ada';
// biome-ignore lint/suspicious/noDocumentCookie: it must be set before the first request, in every browser.
document.cookie = `customer=${encodeURIComponent(customer)}; SameSite=Strict`;
document.querySelector('#customer').textContent = `Signed in as ${customer}`;

const waits = new Map();
let draft;
let underWay;
let connected = true;

function show({ from, content, interrupted }, bubble = log.appendChild(document.createElement('p'))) {
  bubble.className = from === 'user' ? 'own' : 'reply';
  bubble.dataset.from = from === 'user' ? 'You' : interrupted ? `${from} (stopped)` : from;
  bubble.textContent = content;
  log.scrollTop = log.scrollHeight;
  return bubble;
}

function showStatus() {
  const [wait] = waits.values();
  const pending = wait ? `Your refund of $${wait.data.arguments.dollars} is waiting for approval.` : '';
  status.textContent = connected ? pending : 'Reconnecting…';
  stop.hidden = !underWay || wait !== undefined;
}

function take(event) {
  if (event.type === 'turn.queued') show(event.message);
  if (event.type === 'turn.started') underWay = event.replyId;
  if (event.type === 'wait.opened') waits.set(event.wait.id, event.wait);
  if (event.type === 'wait.closed') waits.delete(event.waitId);
  if (event.type === 'model.text') {
    draft = show({ from: '…', content: (draft?.textContent ?? '').slice(0, event.offset) + event.text }, draft);
  }
  if (event.type === 'turn.ended') {
    draft?.remove();
    show(event.reply ?? { from: 'Error', content: event.error.message });
    draft = underWay = undefined;
  }
  showStatus();
}

/** The browser connects again by itself, with Last-Event-ID, except after an error status. */
function follow(after) {
  const source = new EventSource(`${API}/events?after=${after}`);
  source.onmessage = ({ data }) => {
    const event = JSON.parse(data);
    after = event.cursor ?? after;
    take(event);
  };
  source.onopen = source.onerror = () => {
    connected = source.readyState === EventSource.OPEN;
    if (source.readyState === EventSource.CLOSED) setTimeout(() => follow(after), 1000);
    showStatus();
  };
}

/** The key makes it safe to send again when no answer came. */
async function post(path, body) {
  const headers = { 'Content-Type': 'application/json', 'Idempotency-Key': crypto.randomUUID() };
  for (;;) {
    const response = await fetch(API + path, { method: 'POST', headers, body: JSON.stringify(body) }).catch(() => {});
    if (response?.ok) return;
    if (response && response.status !== 503) return show({ from: 'Error', content: (await response.json()).message });
    await new Promise((resolve) => setTimeout(resolve, 1000));
  }
}

form.onsubmit = (event) => {
  event.preventDefault();
  post('/messages', { content: form.elements.content.value });
  form.reset();
};
stop.onclick = () => post('/interrupt', { replyId: underWay });

const conversation = await (await fetch(API)).json();
for (const message of conversation.messages) show(message);
if (conversation.error) show({ from: 'Error', content: conversation.error.message });
for (const wait of conversation.waits) waits.set(wait.id, wait);
underWay = conversation.turns[0]?.replyId;
showStatus();
follow(conversation.cursor);
