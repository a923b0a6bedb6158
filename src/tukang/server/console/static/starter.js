// The box that starts a run. A prompt keeps its idempotency key until the service has answered for it.
import { address, parse, request, runPath, session } from "./api.js";
import { alertLine, el, submitting } from "./view.js";

const DOUBT = "The run may have started. Start it again with the same prompt: it will run only once.";

const shelf = () => `unanswered ${session.name}`;
const unanswered = () => new Map(JSON.parse(sessionStorage.getItem(shelf())));

function remember(prompt, key) {
  const keys = unanswered();
  keys.delete(prompt);
  if (key) keys.set(prompt, key);
  sessionStorage.setItem(shelf(), JSON.stringify([...keys]));
}

async function start(prompt) {
  const earlier = unanswered().get(prompt);
  // Not randomUUID, which a page served over plain HTTP lacks.
  const key = earlier ?? crypto.getRandomValues(new Uint32Array(4)).join("-");
  remember(prompt, key);
  try {
    const body = JSON.stringify({ prompt });
    const { id } = parse(await request(address("runs"), "POST", body, { "Idempotency-Key": key }));
    remember(prompt, null);
    return id;
  } catch (error) {
    if (!(error.status < 500)) error.message = `${error.message} ${DOUBT}`;
    else if (!earlier) remember(prompt, null); // A refusal says nothing of an earlier try.
    throw error;
  }
}

export function starter() {
  const value = [...unanswered().keys()].at(-1) ?? "";
  const placeholder = "Give the agent a task";
  const prompt = el("textarea", { value, placeholder, required: true, rows: 1, ariaLabel: "Prompt" });
  const [problem, submit] = [alertLine(), el("button.primary", "Start run")];
  problem.textContent = value && DOUBT;
  const onsubmit = submitting(problem, async () => {
    submit.disabled = true;
    try {
      location.hash = `#/${runPath(await start(prompt.value))}`;
    } catch (error) {
      submit.disabled = false;
      throw error;
    }
  });
  return [el("form.starter", { onsubmit }, prompt, submit), problem];
}
