import { randomUUID } from 'node:crypto';
import { ListTasksRequest, SendMessageRequest, StreamResponse, Task } from '@a2a-js/sdk';
import { ClientFactory, JsonRpcTransportFactory } from '@a2a-js/sdk/client';

/** The official client. Tasks and updates come back in their JSON form. */
export async function connect({ url }, headers = {}) {
  const fetchImpl = (to, init) => fetch(to, { ...init, headers: { ...init.headers, ...headers } });
  const client = await new ClientFactory({ transports: [new JsonRpcTransportFactory({ fetchImpl })] }).createFromUrl(
    url,
  );
  const requestOf = (said, { configuration, ...fields } = {}) => {
    const parts = [said].flat().map((part) => (typeof part === 'string' ? { text: part } : part));
    return SendMessageRequest.fromJSON({
      configuration,
      message: { messageId: randomUUID(), role: 'ROLE_USER', parts, ...fields },
    });
  };
  return {
    client,
    send: async (...given) => Task.toJSON(await client.sendMessage(requestOf(...given))),
    stream: (...given) => client.sendMessageStream(requestOf(...given)),
    get: async (id, historyLength?) => Task.toJSON(await client.getTask({ id, historyLength })),
    cancel: async (id) => Task.toJSON(await client.cancelTask({ id })),
    list: (filter = {}) => client.listTasks(ListTasksRequest.fromJSON(filter)),
  };
}

export const stateOf = ({ status }) => status.state.replace('TASK_STATE_', '');
export const textOf = ({ artifacts }) => artifacts[0].parts[0].text;
export const AT_ONCE = { configuration: { returnImmediately: true } };

export async function rest(updates) {
  const all = [];
  for await (const update of updates) all.push(StreamResponse.toJSON(update));
  return all;
}
