// The form for a status and a note, which the buttons of outputs/cards.py open on any page.
// What is typed stays in the browser until the server says that it is saved, so no redrawing, step Back
// or lost connection can lose it.

const MEANINGS = {
  new: "It stays open.",
  investigating: "It stays open.",
  expected: "It closes and passes checks, unless it gets clearly worse.",
  fixed: "It closes, and reopens if later runs still show it.",
  "not real": "It closes and passes checks, unless later commits confirm it.",
};

function statusForm(note, statuses, send) {
  const source = document.querySelector("[data-source]").dataset.source;
  const id = `speedstats draft ${source} ${note.key}`;
  const kept = JSON.parse(localStorage.getItem(id));
  const draft = kept ?? { status: note.status, text: note.text, shown: note.text };
  const dialog = Object.assign(document.createElement("dialog"), { className: "view" });
  dialog.innerHTML = `<form method="dialog">
    <h2></h2>
    <fieldset aria-label="Status">
      ${statuses.map((status) => `<label><input type="radio" name="status" value="${status}" required> ${status}</label>`).join("")}
    </fieldset>
    <p class="quiet"></p>
    <textarea name="text" rows="5" aria-label="Note" placeholder="Note"></textarea>
    <footer><button value="save">Save</button><button value="close" formnovalidate>Close</button>
      <button value="discard" formnovalidate>Discard changes</button></footer>
  </form>`;
  const form = dialog.firstChild, { status, text } = form.elements;
  const explain = () => (form.querySelector("p").textContent = MEANINGS[status.value] ?? "");
  const keep = () => localStorage.setItem(id, JSON.stringify({ ...draft, status: status.value, text: text.value }));
  form.querySelector("h2").textContent = note.subject;
  [status.value, text.value] = [draft.status, draft.text];
  explain();
  const discard = form.querySelector("[value=discard]");
  discard.hidden = !kept;
  form.oninput = () => (explain(), keep(), (discard.hidden = false));
  dialog.onclose = () => {
    if (dialog.returnValue === "discard") localStorage.removeItem(id);
    else if (!discard.hidden) keep(); // again, as another tab may have saved its own meanwhile
    if (dialog.returnValue === "save") send({ id, key: note.key, shown: draft.shown, status: status.value, text: text.value });
    dialog.remove();
  };
  document.querySelector("[data-testid=stApp]").append(dialog);
  dialog.showModal();
}

// With no `statuses`, the dashboard is read-only. `saved` is the form that the server has just saved.
function offerStatuses({ statuses, saved, send, signal }) {
  document.body.toggleAttribute("data-editable", statuses.length > 0);
  if (saved) localStorage.removeItem(saved);
  const onClick = ({ target }) => target.dataset.note && statusForm(JSON.parse(target.dataset.note), statuses, send);
  document.addEventListener("click", onClick, { signal });
}
