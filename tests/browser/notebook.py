"""Playwright drivers for a notebook page and for the bokeh charts on it."""

import json
import time

from tests.browser.jupyter import TIMEOUT_SECONDS

_KERNEL = "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel"
_EXECUTE_CODE = f"""async (code) => {{
    const future = {_KERNEL}.requestExecute({{code, store_history: false}});
    let text = "";
    future.onIOPub = ({{content}}) => (text += content.name === "stdout" ? content.text : "");
    const {{content}} = await future.done;
    if (content.status !== "ok") throw new Error(content.traceback?.join("\\n"));
    return text;
}}"""
_VISIBLE_VIEWS = (
    "(window.Bokeh?.index.roots ?? []).filter((v) => v.model.name === name && v.el.offsetParent)"
)


class ChartDriver:
    """The visible view number `index` of the bokeh plot called `name`."""

    def __init__(self, page, name, index=0):
        self.page = page
        self._arguments = [name, index]
        self.wait_until(
            "view?.is_idle && view.el.closest('[data-drawn]') && view.frame.bbox.width > 0"
        )

    def _make_function(self, expression):
        return f"""([name, index]) => {{
            const view = {_VISIBLE_VIEWS}[index];
            const layer = (name) => view.model.renderers.find((r) => r.name === name);
            const data = (name) => layer(name).data_source.data;
            return {expression};
        }}"""

    def evaluate(self, expression):
        """Return the value of a JavaScript expression of `view` and `data(layer)`."""
        return self.page.evaluate(self._make_function(expression), self._arguments)

    def wait_until(self, expression):
        """Wait until a JavaScript expression of `view` and `data(layer)` is true."""
        function = self._make_function(f"Boolean({expression})")
        self.page.wait_for_function(function, arg=self._arguments)

    def get_column(self, layer, name):
        return self.evaluate(f"Array.from(data('{layer}').{name})")

    def get_points(self, layer):
        return list(zip(self.get_column(layer, "x"), self.get_column(layer, "y"), strict=True))

    def get_limits(self):
        """Return the data coordinates of the left, right, bottom and top edges."""
        return self.evaluate(
            "[view.model.x_range, view.model.y_range].flatMap((r) => [r.start, r.end])"
        )

    def to_pixel(self, xy):
        """Scroll the chart into view, and return the page coordinates of the data point `xy`."""
        self.evaluate("view.el.scrollIntoViewIfNeeded()")
        left, top = self.evaluate(
            "((b) => [b.left, b.top])(view.canvas_view.el.getBoundingClientRect())"
        )
        x, y = self.evaluate(
            f"[view.frame.x_scale.compute({xy[0]}), view.frame.y_scale.compute({xy[1]})]"
        )
        return left + x, top + y

    def hover(self, xy):
        self.page.mouse.move(*self.to_pixel(xy), steps=2)

    def tap(self, xy):
        self.page.mouse.click(*self.to_pixel(xy))

    def drag(self, start, end):
        self.hover(start)
        self.page.mouse.down()
        self.page.mouse.move(*self.to_pixel(end), steps=4)
        self.page.mouse.up()


class Notebook:
    """A browser page that records script errors, external requests and WebSocket traffic."""

    def __init__(self, browser, server=None):
        self.server = server
        self.page = browser.new_page(viewport={"width": 1280, "height": 1000})
        self.page.set_default_timeout(TIMEOUT_SECONDS * 1000)
        self.errors = []
        self.external_urls = []
        self.sent_frames = []
        self.received_sizes = []
        self.page.on("pageerror", lambda error: self.errors.append(error.stack or str(error)))
        self.page.on("request", self._record_request)
        self.page.on("websocket", self._record_frames)

    def _record_frames(self, socket):
        socket.on("framesent", lambda frame: self.sent_frames.append(frame))
        socket.on("framereceived", lambda frame: self.received_sizes.append(len(frame)))

    def _record_request(self, request):
        if not request.url.startswith(("http://127.0.0.1:", "blob:", "data:", "file:")):
            self.external_urls.append(request.url)

    def open(self, *cells, app="lab"):
        """Open a new notebook in "lab", "notebooks" or "voila/render"."""
        name = self.server.write_notebook(*cells)
        route = f"lab/workspaces/{name.removesuffix('.ipynb')}/tree" if app == "lab" else app
        self.page.goto(f"{self.server.url}/{route}/{name}?token={self.server.token}")
        if app != "voila/render":
            self.wait_for_kernel()
        if app == "lab":
            self.page.evaluate("jupyterapp.shell.collapseLeft()")
        return self

    def wait_for_kernel(self):
        self.page.wait_for_function(f"{_KERNEL}?.connectionStatus === 'connected'")
        self.evaluate(f"() => {_KERNEL}.info.then(() => jupyterapp.restored)")

    def evaluate(self, function, argument=None):
        """Await a JavaScript function, with the timeout that Playwright's `evaluate` lacks."""
        milliseconds = TIMEOUT_SECONDS * 1000
        timeout = f"new Promise((_, reject) => setTimeout(reject, {milliseconds}, 'Timed out'))"
        return self.page.evaluate(
            f"(argument) => Promise.race([({function})(argument), {timeout}])", argument
        )

    def run_command(self, name, **arguments):
        """Run a JupyterLab command."""
        function = "async ([name, args]) => { await jupyterapp.commands.execute(name, args); }"
        self.evaluate(function, [name, arguments])

    def run_cell(self, code=None, index=0):
        """Run the cell at `index`, after replacing its source with `code` if that is given."""
        self.page.evaluate(
            """([code, index]) => {
                const notebook = jupyterapp.shell.currentWidget.content;
                notebook.activeCellIndex = index;
                if (code !== null) notebook.activeCell.model.sharedModel.setSource(code);
            }""",
            [code, index],
        )
        self.run_command("notebook:run-cell")
        outputs = self.page.locator("[data-mime-type='application/vnd.jupyter.stderr']")
        stderr = "".join(outputs.all_inner_texts())
        assert "Traceback" not in stderr, stderr

    def restart_kernel(self):
        self.evaluate("() => jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
        self.wait_for_kernel()

    def execute(self, code):
        """Run `code` in the kernel, after every gesture made so far, and return its stdout."""
        return self.evaluate(_EXECUTE_CODE, code)

    def get_value(self, expression):
        """Return the value of a Python expression, through JSON."""
        return json.loads(self.execute(f"import json; print(json.dumps({expression}))"))

    def wait_until(self, expression):
        """Wait until a Python expression is true."""
        deadline = time.monotonic() + TIMEOUT_SECONDS / 3
        while not self.get_value(f"bool({expression})"):
            assert time.monotonic() < deadline, f"timed out waiting for {expression}"
            time.sleep(0.05)

    def get_chart(self, name, index=0):
        """Wait until a chart is drawn, and return its driver."""
        return ChartDriver(self.page, name, index)

    def click(self, label, index=0):
        """Click a button of a panel."""
        self.page.locator(".pdm").get_by_role("button", name=label, exact=True).nth(index).click()

    def wait_for_text(self, text):
        """Wait until `text` is visible in a panel."""
        self.page.locator(".pdm").get_by_text(text).locator("visible=true").first.wait_for()

    def download(self, choice):
        """Return the file from the first visible Export menu that offers `choice`."""
        menus = self.page.locator(".pdm-export:visible", has_text=choice)
        with self.page.expect_download() as download:
            menus.first.select_option(label=choice)
        return download.value.path().read_bytes()
