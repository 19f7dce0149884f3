// The Export menu. The file comes through the kernel's connection, so it needs no server path.
const URL_LIFETIME_MILLISECONDS = 60_000;

function render({ model, el }) {
  const sendRequest = createRequestSender(model);
  const menu = createElement("select", { className: "pdm-button pdm-export", ariaLabel: "Export" });
  const title = createElement("option", { value: "", hidden: true }, "Export");

  function updateChoices() {
    menu.replaceChildren(title, ...model.get("choices").map((label) => createElement("option", {}, label)));
    menu.value = "";
  }

  function setBusy(isBusy) {
    menu.disabled = isBusy;
    title.textContent = isBusy ? "Making…" : "Export";
  }

  menu.onchange = async () => {
    const choice = menu.value;
    menu.value = "";
    setBusy(true);
    // Scenes first send the kernel the state that only the browser has, such as slider values.
    const scenes = el.closest(".pdm").querySelectorAll(".pdm-scene");
    scenes.forEach((scene) => scene.dispatchEvent(new Event("pdm-export")));
    const { file_name, buffers } = await sendRequest({ choice });
    setBusy(false);
    if (!file_name) return;
    const href = URL.createObjectURL(new Blob(buffers));
    createElement("a", { href, download: file_name }).click();
    setTimeout(() => URL.revokeObjectURL(href), URL_LIFETIME_MILLISECONDS);
  };
  model.on("change:choices", updateChoices);
  updateChoices();
  el.append(menu);
}

export default { render };
