// Drives a real chat client. Each line of input is a command, and each line of output what the client then holds.
import { createInterface } from "node:readline";
import { HttpAgent } from "@ag-ui/client";
import { AbstractChat, DefaultChatTransport, isToolUIPart, validateUIMessages } from "ai";

// Cuts the connection, as a network would, once `cut.at` has come through.
const cut = { at: null };
let wire = "";
let tells = false;
async function fragile(url, options) {
  const response = await fetch(url, options);
  if (tells) console.log("connected");
  tells = false;
  if (!response.ok || !response.body) return response;
  const reader = response.body.getReader();
  const pull = async (out) => {
    if (cut.at && wire.includes(cut.at)) {
      await new Promise((resolve) => setTimeout(resolve, 50));
      await reader.cancel();
      return out.error(new TypeError("network error"));
    }
    const { done, value } = await reader.read();
    if (done) return out.close();
    wire += Buffer.from(value);
    out.enqueue(value);
  };
  return new Response(new ReadableStream({ pull, cancel: () => reader.cancel() }), response);
}

async function agUi(base, threadId, headers) {
  const agent = new HttpAgent({ url: `${base}/ag-ui`, threadId, headers, fetch: fragile });
  const resume = (payload) =>
    agent.runAgent({ resume: [{ interruptId: agent.pendingInterrupts[0].id, status: "resolved", payload }] });
  const of = (role) => agent.messages.filter((each) => each.role === role);
  return {
    say(content) {
      agent.addMessage({ id: crypto.randomUUID(), role: "user", content });
      const resume = agent.pendingInterrupts.map(({ id }) => ({ interruptId: id, status: "cancelled" }));
      return agent.runAgent({ resume });
    },
    decide: (approved) => resume({ approved }),
    answer: (value) => resume({ value }),
    reconnect: () => agent.runAgent(),
    show: () => ({
      said: agent.messages
        .filter((each) => ["user", "assistant"].includes(each.role) && each.content && !each.subagentRunId)
        .map((each) => each.content),
      inner: of("assistant")
        .filter((each) => each.content && each.subagentRunId)
        .map((each) => each.content),
      thoughts: of("reasoning").map((each) => each.content),
      calls: of("assistant")
        .flatMap((each) => each.toolCalls ?? [])
        .map((each) => [each.function.name, JSON.parse(each.function.arguments)]),
      results: of("tool").map((each) => each.content),
      notes: of("activity").map((each) => each.content),
      asked: agent.pendingInterrupts.length,
    }),
  };
}

async function aiSdk(base, id, headers) {
  const api = `${base}/ai-sdk`;
  const messages = await (await fetch(`${api}/${id}/messages`, { headers })).json();
  if (messages.length) await validateUIMessages({ messages });
  const state = {
    status: "ready",
    messages,
    pushMessage: (message) => state.messages.push(structuredClone(message)),
    popMessage: () => state.messages.pop(),
    replaceMessage: (index, message) => (state.messages[index] = structuredClone(message)),
    snapshot: structuredClone,
  };
  const chat = new (class extends AbstractChat {})({
    id,
    state,
    transport: new DefaultChatTransport({ api, headers, fetch: fragile }),
    sendAutomaticallyWhen: ({ messages }) =>
      messages.some((m) => m.parts.some((p) => p.state === "approval-responded" || p.output?.question)),
  });
  const parts = (test) => state.messages.flatMap((each) => each.parts).filter(test);
  const of = (type) => parts((part) => part.type === type);
  const approvals = () => parts((part) => part.state === "approval-requested");
  const inputs = () =>
    of("data-waiting").filter(({ data }) => data.reason === "input" && data.status === "waiting");
  const settled = async (work) => {
    await work;
    do await new Promise((resolve) => setTimeout(resolve, 10));
    while (["submitted", "streaming"].includes(state.status));
    if (state.error) throw state.error;
  };
  return {
    say: (text) => settled(chat.sendMessage({ text })),
    decide: (approved) => settled(chat.addToolApprovalResponse({ id: approvals()[0].approval.id, approved })),
    answer(value) {
      const { tool, toolCallId, question } = inputs()[0].data;
      return settled(chat.addToolOutput({ tool, toolCallId, output: { question, value } }));
    },
    reconnect: () => settled(chat.resumeStream()),
    show: () => ({
      said: of("text").map((part) => part.text),
      inner: of("data-subagent").map((part) => part.data.text),
      thoughts: of("reasoning").map((part) => part.text),
      calls: parts(isToolUIPart).map((part) => [part.type.slice(5), part.input]),
      results: parts((part) => part.state?.startsWith("output-")).map(
        (p) => p.output ?? p.errorText ?? p.state,
      ),
      notes: [...of("data-waiting"), ...of("data-progress")].map((part) => part.data),
      asked: approvals().length + inputs().length,
    }),
  };
}

let client;
for await (const line of createInterface({ input: process.stdin })) {
  const [command, value, cutAt, tell] = JSON.parse(line);
  let error = null;
  [wire, cut.at, tells] = ["", cutAt, tell];
  if (command === "open") client = await { "ag-ui": agUi, "ai-sdk": aiSdk }[value[0]](...value.slice(1));
  else await client[command](value).catch((caught) => (error = String(caught)));
  console.log(JSON.stringify({ ...client.show(), error, wire }));
}
