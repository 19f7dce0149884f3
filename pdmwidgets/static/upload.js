// Files are sent in chunks, because Jupyter's server closes the connection at a message of 10 MiB.
const CHUNK_BYTES = 4 * 2 ** 20;
const PROMPT_TEXT = "Drop files here, or click to choose them";

function render({ model, el }) {
  const sendRequest = createRequestSender(model);
  const input = createElement("input", { type: "file", multiple: true });
  const title = createElement("strong", {}, PROMPT_TEXT);
  const dropZone = createElement("label", { className: "pdm-drop" }, input, title, model.get("hint"));

  async function sendFiles(files) {
    const totalBytes = files.reduce((sum, file) => sum + file.size, 0);
    let sentBytes = 0;
    if (!(await sendRequest({ type: "begin", size: totalBytes })).ok) return;
    for (const file of files) {
      // An empty file is sent as one empty chunk.
      for (let offset = 0; offset === 0 || offset < file.size; offset += CHUNK_BYTES) {
        const chunk = await file.slice(offset, offset + CHUNK_BYTES).arrayBuffer();
        if (!(await sendRequest({ type: "chunk", name: file.name }, [chunk])).ok) return;
        sentBytes += chunk.byteLength;
        title.textContent = `Uploading… ${Math.round((100 * sentBytes) / (totalBytes || 1))}%`;
      }
    }
    await sendRequest({ type: "end" });
  }

  async function uploadFiles(files) {
    if (!files.length || input.disabled) return;
    input.disabled = true;
    try {
      await sendFiles(files);
      title.textContent = PROMPT_TEXT;
    } catch {
      title.textContent = "That could not be read. For a directory, drop its files or a zip of it.";
    }
    input.disabled = false;
    input.value = "";
  }

  input.onchange = () => uploadFiles([...input.files]);
  dropZone.ondragover = dropZone.ondrop = (event) => {
    event.preventDefault();
    event.stopPropagation();
    if (event.type === "drop") uploadFiles([...event.dataTransfer.files]);
  };
  el.append(dropZone);
}

export default { render };
