"""The time of every public function and panel action, by the size of the study."""

from benchmarks.topic import Topic
from benchmarks.topics.scale import builds, formats, functions, startup, workbench

TOPIC = Topic(
    tables={
        "builds": builds.measure_growth,
        "inputs": builds.measure_inputs,
        "functions": functions.measure_functions,
        "large-models": functions.measure_large_models,
        "formats": formats.measure_formats,
        "panel-actions": workbench.measure_actions,
        "autosave": workbench.measure_autosave,
        "startup": startup.measure_startup,
    }
)
