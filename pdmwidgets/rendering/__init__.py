"""The drawing primitives: bokeh models, the bridge to the browser, static images and HTML."""
