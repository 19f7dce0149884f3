// Sends the `item` of the tapped point, on each chart that has a layer called "targets".
function attachBehaviour({ viewports, handlers, shared, sendEvent }) {
  viewports.forEach(({ layers: { targets } }, chartIndex) => {
    if (!sendEvent || !targets) return;
    const onTap = (index) => {
      if (index !== null) sendEvent("tap", { item: targets.data.item[index] });
    };
    Object.assign(handlers[chartIndex], { handleLayer: "targets", hitRadius: shared.hitRadius, onTap });
  });
}
