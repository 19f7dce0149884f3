// Children that are strings become text nodes, so they are never parsed as HTML.
function createElement(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

// Returns `sendRequest(message, buffers)`, whose promise resolves with the kernel's reply.
// Every view of a model receives every reply, so request ids are unique to the view.
function createRequestSender(model) {
  const viewId = Math.random().toString(36).slice(2);
  const pendingRequests = new Map();
  let requestCount = 0;
  model.on("msg:custom", (message, buffers) => {
    pendingRequests.get(message.request_id)?.({ ...message, buffers });
    pendingRequests.delete(message.request_id);
  });
  return (message, buffers = []) =>
    new Promise((resolve) => {
      const id = `${viewId}-${requestCount++}`;
      pendingRequests.set(id, resolve);
      model.send({ ...message, id }, undefined, buffers);
    });
}

function clamp(value, lower, upper) {
  return Math.max(lower, Math.min(upper, value));
}
