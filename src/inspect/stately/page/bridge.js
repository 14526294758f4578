const frame = document.querySelector('iframe');
const notice = document.querySelector('p');
const { url } = await (await fetch('inspector.json')).json();
const { origin } = new URL(url);
let socket;

// The inspector says this each time that it loads, and a new socket gives it everything from the start.
addEventListener('message', (event) => {
  if (event.source !== frame.contentWindow || event.origin !== origin) return;
  if (event.data?.type !== '@statelyai.connected') return;
  notice.hidden = true;
  socket?.close();
  socket = new WebSocket(`ws://${location.host}${location.pathname}events`);
  socket.onmessage = ({ data }) => frame.contentWindow.postMessage(JSON.parse(data), origin);
  socket.onclose = ({ target }) => {
    if (target !== socket) return;
    notice.textContent = 'Rolechart has stopped. This is the last that it sent.';
    notice.hidden = false;
  };
});

frame.src = url;
