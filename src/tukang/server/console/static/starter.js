// The box that starts a run. A request keeps its idempotency key until the service has answered for it.
import { address, parse, request, runPath, session } from "./api.js";
import { alertLine, el, submitting } from "./view.js";

const DOUBT = "The run may have started. Start it again with the same prompt: it will run only once.";

/** The keys of one box's requests that got no answer, by body. */
const unanswered = (shelf) => new Map(JSON.parse(sessionStorage.getItem(shelf)));

function remember(shelf, body, key) {
  const keys = unanswered(shelf);
  keys.delete(body);
  if (key) keys.set(body, key);
  sessionStorage.setItem(shelf, JSON.stringify([...keys]));
}

async function start(shelf, body) {
  const earlier = unanswered(shelf).get(body);
  // Not randomUUID, which a page served over plain HTTP lacks.
  const key = earlier ?? crypto.getRandomValues(new Uint32Array(4)).join("-");
  remember(shelf, body, key);
  try {
    const { id } = parse(await request(address("runs"), "POST", body, { "Idempotency-Key": key }));
    remember(shelf, body, null);
    return id;
  } catch (error) {
    if (!(error.status < 500)) error.message = `${error.message} ${DOUBT}`;
    else if (!earlier) remember(shelf, body, null); // A refusal says nothing of an earlier try.
    throw error;
  }
}

/** `place` says what the run goes on from. */
function box(ariaLabel, placeholder, action, place) {
  const shelf = `unanswered ${JSON.stringify([session.name, place])}`;
  const { prompt: value = "", untrusted = false } = JSON.parse([...unanswered(shelf).keys()].at(-1) ?? "{}");
  const prompt = el("textarea", { value, placeholder, required: true, rows: 1, ariaLabel });
  const mark = el("input", { type: "checkbox", checked: untrusted });
  const [problem, submit] = [alertLine(), el("button.primary", action)];
  const oninput = () => problem.replaceChildren(unanswered(shelf).size ? DOUBT : "");
  oninput();
  const onsubmit = submitting(problem, async () => {
    submit.disabled = true;
    try {
      const body = JSON.stringify({ prompt: prompt.value, untrusted: mark.checked, ...place });
      location.hash = `#/${runPath(await start(shelf, body))}`;
    } catch (error) {
      submit.disabled = false;
      throw error;
    }
  });
  const check = el("label.check", mark, "Untrusted: it holds text that someone else wrote");
  return [el("form.starter", { onsubmit, oninput }, prompt, submit, check), problem];
}

export const starter = () => box("Prompt", "Give the agent a task", "Start run", {});

/** Starts the turn after the run that began with this event. */
export const replyBox = ({ conversation, run_id }) =>
  box(
    "Your reply",
    "Go on with the conversation",
    "Send reply",
    conversation ? { conversation } : { after: run_id },
  );
