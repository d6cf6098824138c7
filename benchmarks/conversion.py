"""What `legacy_graph.convert` takes beyond importing TensorFlow, for a million weights."""

from itertools import pairwise
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.common import process, scratch
from legacy_graph.graph import tf

WIDTHS = (784, 800, 500, 10)  # 1,033,510 weights and biases
TARGET_SECONDS = 2
# Like the command, it skips the last search for garbage, which would flatter the difference.
IMPORT_ONLY = ("-c", "import gc, tensorflow, keras; gc.freeze()")


def _write_models(folder: Path) -> dict[str, Path]:
    """One network with dropout and Adam's slots, in the three kinds of file."""
    with tf.Graph().as_default(), tf.Session() as session:
        scores = x = tf.placeholder(tf.float32, [None, WIDTHS[0]])
        keep_prob = tf.placeholder(tf.float32)
        for depth, shape in enumerate(pairwise(WIDTHS)):
            if depth:
                scores = tf.nn.dropout(tf.nn.relu(scores), rate=1 - keep_prob)
            weights = tf.Variable(tf.random_normal(shape, stddev=0.05, seed=depth))
            scores = tf.matmul(scores, weights) + tf.Variable(tf.zeros(shape[1]))
        labels = tf.placeholder(tf.float32, [None, WIDTHS[-1]])
        loss = tf.reduce_mean(tf.nn.softmax_cross_entropy_with_logits_v2(labels, scores))
        tf.train.AdamOptimizer().minimize(loss)
        session.run(tf.global_variables_initializer())

        tf.train.Saver().save(session, str(folder / "checkpoint" / "model.ckpt"))
        tf.saved_model.simple_save(session, str(folder / "export"), {"x": x}, {"y": scores})
        frozen = tf.graph_util.convert_variables_to_constants(
            session, session.graph_def, [scores.op.name]
        )
        (folder / "frozen.pb").write_bytes(frozen.SerializeToString())
    return {
        "checkpoint": folder / "checkpoint",
        "SavedModel": folder / "export",
        "frozen graph": folder / "frozen.pb",
    }


def measure(repeats: int = 5) -> dict[str, Any]:
    with scratch() as folder:
        sources = _write_models(folder)
        times: dict[str, list[float]] = {name: [] for name in ("import", *sources)}
        for repeat in range(repeats):
            times["import"].append(process(*IMPORT_ONLY).seconds)
            for name, source in sources.items():
                out = folder / f"{name}-{repeat}.keras"
                times[name].append(
                    process("-m", "legacy_graph.convert", source, "--out", out).seconds
                )
    importing = median(times.pop("import"))
    beyond = {name: round(median(seconds) - importing, 2) for name, seconds in times.items()}
    return {
        "seconds to import TensorFlow": importing,
        "seconds beyond that": beyond,
        f"within {TARGET_SECONDS} seconds": max(beyond.values()) <= TARGET_SECONDS,
    }
