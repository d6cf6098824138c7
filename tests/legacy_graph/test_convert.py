import json
import shutil
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

import kerasmlp
from kerasmlp.backend import keras
from kerasmlp.backend import tf as tf2
from legacy_graph import convert

tf = tf2.compat.v1
STORED = Path(__file__).parent / "tf1"
X = np.random.default_rng(1).normal(size=(20, 6)).astype("float32")


@pytest.fixture
def run(cli):
    def command(*flags, source="old"):
        Path("new.keras").unlink(missing_ok=True)
        return cli(source, "--out", "new.keras", *flags, parser=convert.build_parser)

    return command


def converted(outcome):
    assert outcome.status == 0, outcome
    return keras.saving.load_model("new.keras")


def assert_converted(outcome, expected, x=X):
    np.testing.assert_allclose(converted(outcome)(x), expected, atol=1e-5, rtol=1e-5)


def assert_refused(outcome, *words, status=2):
    assert outcome.status == status and not Path("new.keras").exists(), outcome
    for word in words:
        assert word in outcome.out + outcome.err


def variable(*shape, name=None):
    seed = len(tf.global_variables())
    return tf.Variable(np.random.default_rng(seed).normal(0, 0.6, shape).astype("f"), name=name)


def dense(x, units, inputs=None, names=(None, None)):
    weights = variable(inputs or x.shape[1], units, name=names[0])
    return tf.matmul(x, weights) + variable(units, name=names[1])


def mlp(x, activation=tf.tanh, inputs=None):
    return dense(activation(dense(x, 5, inputs)), 3, 5)


def optimizer_for(scores, optimizer=None):
    labels = tf.placeholder_with_default(tf.ones_like(scores) / 3, None)
    loss = tf.reduce_mean(tf.nn.softmax_cross_entropy_with_logits_v2(labels, scores))
    return (optimizer or tf.train.AdamOptimizer()).minimize(loss)


@contextmanager
def graph(shape=(None, 6), dtype="float32"):
    with tf.Graph().as_default(), tf.Session():
        yield tf.placeholder(dtype, shape, name="x")


def save(y=None, feed=None, step=None, path="old/model.ckpt", meta=True, **saver):
    """Write the default graph's checkpoint, and return what its Session makes of `y`."""
    session, feed = tf.get_default_session(), {"x:0": X} | (feed or {})
    session.run(tf.global_variables_initializer())
    if step is not None:
        session.run(step, feed)
    tf.train.Saver(**saver).save(session, path, write_meta_graph=meta)
    return None if y is None else session.run(y, feed)


# Kinds of files


@pytest.mark.parametrize(
    "source",
    [
        "estimator_like",
        "savedmodel",
        "savedmodel/saved_model.pb",
        "savedmodel/variables/variables.index",
        "frozen.pb",
        "v1_folder",
        "v1_folder/model.ckpt.meta",
    ],
)
def test_each_kind_of_file_converts_from_a_path_with_brackets(run, source):
    shutil.copytree(STORED, "sizes=[256]")
    model = converted(run(source=f"sizes=[256]/{source}"))
    assert [layer.activation.__name__ for layer in model.layers[1:]] == ["relu", "linear"]
    wrong = run("--activation", "tanh", source=f"sizes=[256]/{source}")
    assert_refused(wrong, "use relu, not tanh", status=1)


@pytest.mark.parametrize("name", ["frozen.pb", "frozen.pbtxt", "saved_model.pb"])
def test_a_frozen_graph_may_be_text_under_any_name(run, name):
    expected = converted(run(source=STORED / "frozen.pb"))(X)
    tf.train.write_graph(tf.GraphDef.FromString((STORED / "frozen.pb").read_bytes()), "old", name)
    assert_converted(run(), expected)


def test_an_estimators_export_is_found_and_its_columns_are_named(run):
    with graph([None], "string") as serialized:
        features = {name: tf.FixedLenFeature([3], "float32") for name in ("age", "size")}
        parsed = tf.parse_example(serialized, features)
        x = tf.concat([tf.reshape(parsed[name], [-1, 3], name) for name in features], 1)
        partitioner = tf.fixed_size_partitioner(2)
        kernel = tf.get_variable("dnn/kernel", [6, 3], partitioner=partitioner)
        y = tf.nn.softmax(tf.matmul(x, kernel))
        mlp(x)  # not served
        expected = save(y, {x: X, "x:0": [b""]})
        builder = tf.saved_model.Builder("estimator/export/1544514522")
        signature = tf.saved_model.predict_signature_def({"examples": serialized}, {"y": y})
        builder.add_meta_graph_and_variables(tf.get_default_session(), ["serve"], {"s": signature})
        builder.save(as_text=True)
    outcome = run(source="estimator")
    assert_converted(outcome, expected)
    assert "in order: age, size" in outcome.out


def test_a_graph_written_once_serves_later_checkpoints(run):
    with graph() as x:
        y = mlp(x)
        save(path="old/model-0")
        expected = save(y, step=optimizer_for(y), path="old/model-500", meta=False)
    assert_converted(run(), expected)


def test_variables_stored_under_other_names_are_found(run):
    with graph() as x:
        y = dense(tf.tanh(dense(x, 6, names=("a", "b"))), 6, names=("c", "d"))
        expected = save(y, var_list=dict(zip("cdab", tf.global_variables(), strict=True)))
    assert_converted(run(), expected)


def test_missing_damaged_and_foreign_files_are_named(run):
    assert_refused(run(), "no TF1 checkpoint")
    Path("page.pb").write_text("<html>Not found</html>")
    assert_refused(run(source="page.pb"), "page.pb holds no TF1 graph")
    Path("page.pb").unlink()
    tf2.train.Checkpoint(w=tf2.Variable([[1.0]])).save("tf2/model")
    assert_refused(run(source="tf2"), "saved by TF2")
    shutil.copytree(STORED / "estimator_like", "old")
    assert_refused(run(source="."), "several models", "tf2/model-1", "old/model.ckpt")
    data = next(Path("old").glob("*.data-*"))
    data.write_bytes(b"")
    assert_refused(run(), "old/model.ckpt is damaged")
    data.unlink()
    assert_refused(run(), "model.ckpt.data-* is missing")
    Path("old/model.ckpt.index").unlink()
    assert_refused(run(source="old/model.ckpt.meta"), "has no stored value")


# What the graph computes

SPELLINGS = {
    "relu": lambda u: tf.maximum(0.0, u),
    "sigmoid": lambda u: 1 / (1 + tf.exp(-u)),
    "softmax": lambda u: tf.exp(u) / tf.reduce_sum(tf.exp(u), 1, keepdims=True),
    "selu": lambda u: 1.0507009873554805 * tf.where(u >= 0, u, 1.6732632423543772 * tf.nn.elu(u)),
    "silu": lambda u: u * tf.sigmoid(u),
    "gelu": lambda u: tf2.nn.gelu(u, approximate=True),
    "exact_gelu": tf2.nn.gelu,
    "relu6": lambda u: tf.clip_by_value(u, 0, 6),
    "leaky_relu": tf.nn.leaky_relu,
    "leaky_relu(0.01)": lambda u: tf.maximum(0.01 * u, u),
    "prelu": lambda u: tf.nn.relu(u) + variable(4) * (u - abs(u)) * 0.5,
    "tanh": lambda u: 1.7159 * tf.tanh(2 / 3 * u),
}


def test_each_layer_keeps_its_own_activation_however_it_is_spelled(run):
    with graph() as y:
        for activation in SPELLINGS.values():
            y = activation(dense(y, 4))
        expected = save(y := dense(y, 3))
    outcome = run("--json")
    assert_converted(outcome, expected)
    assert json.loads(outcome.out)["activations"] == [*SPELLINGS, "linear"]


def old_dropout(x, keep):
    return x / keep * tf.floor(keep + tf.random_uniform(tf.shape(x)))


def later_dropout(x, rate):
    return x * (1 / (1 - rate)) * tf.cast(tf.random_uniform(tf.shape(x)) >= rate, "float32")


@pytest.mark.parametrize(
    ("dropout", "resting"),
    [
        (old_dropout, 1),
        (later_dropout, 0),
        (lambda x, share: tf.nn.dropout(x, rate=1 - share), 1),
        (lambda x, share: tf.nn.dropout(x, rate=share), 0),
    ],
)
def test_dropout_is_left_out_whatever_its_placeholder_means(run, dropout, resting):
    with graph() as x:
        share = tf.placeholder("float32")
        y = mlp(dropout(x, share), lambda u: dropout(tf.tanh(u), share), inputs=6)
        expected = save(y, {share: resting})
    assert_converted(run(), expected)


def test_a_training_graph_with_a_queue_and_fixed_dropout_converts(run):
    with graph():
        _, x = tf.FIFOQueue(9, ["int32", "float32"], [[], [6]]).dequeue_many(len(X))
        hidden = tf.nn.relu(dense(x, 5))
        dropped = old_dropout(hidden, 0.8)
        y = dense(dropped, 3, 5)
        tf.summary.scalar("zeros", tf.nn.zero_fraction(y))
        optimizer_for(y, tf.train.AdagradOptimizer(0.1))
        save()
        expected = tf.get_default_session().run(y, {dropped: hidden.eval({x: X})})
    assert_converted(run(), expected)


def batch_norm(x, is_training, fused):
    gamma, beta, mean, variance = (variable(5) for _ in range(4))

    def normalise(mean, variance):
        if not fused:
            return tf.nn.batch_normalization(x, mean, variance, beta, gamma, 1e-3)
        images = tf.reshape(x, [-1, 1, 1, 5])
        y = tf.nn.fused_batch_norm(images, gamma, beta, mean, variance, is_training=False)[0]
        return tf.reshape(y, tf.shape(x))

    return tf.cond(
        is_training,
        lambda: normalise(*tf.nn.moments(x, [0])),
        lambda: normalise(mean, variance**2),
    )


@pytest.fixture(params=["Switch and Merge", "If"])
def either_cond(request):
    if request.param != "If":
        tf.disable_control_flow_v2()
    yield
    tf.enable_control_flow_v2()


@pytest.mark.parametrize("style", ["layers", "slim", "tflearn", "is_test"])
def test_batch_normalisation_takes_its_moving_statistics(run, either_cond, style):
    with graph() as x:
        if style == "tflearn":  # a variable, which was stored while it was true
            switch = tf.identity(tf.Variable(True, trainable=False))
        else:
            switch = tf.placeholder_with_default(True, [])
        is_training = ~switch if style == "is_test" else switch
        y = mlp(x, lambda u: tf.nn.elu(batch_norm(u, is_training, fused=style == "slim")))
        expected = save(y, {switch: style == "is_test"})
    outcome = run()
    assert_converted(outcome, expected)
    norm = converted(outcome).layers[2]
    assert isinstance(norm, keras.layers.BatchNormalization) and norm.trainable
    assert norm.epsilon == pytest.approx(1e-3)


def test_examples_may_be_columns(run):
    with graph([6, None]) as x:
        hidden = tf.nn.relu(tf.matmul(variable(5, 6), x) + variable(5, 1))
        y = tf.transpose(tf.matmul(variable(3, 5), hidden) + variable(3, 1))
        optimizer_for(y)
        expected = save(y, {"x:0": X.T})
    assert_converted(run(), expected)


@pytest.mark.parametrize("shape", [None, (1, 6), (6,), (None, 2, 3, 1)])
def test_the_input_may_have_any_shape(run, shape):
    with graph(shape) as x:
        y = mlp(tf.reshape(x, [1, 6] if shape == (1, 6) else [-1, 6]))
        one = X[:1].reshape([side or 1 for side in shape or [1, 6]])
        expected = save(y, {"x:0": one})
    assert_converted(run(), expected, np.atleast_2d(one))


@pytest.mark.parametrize(
    ("dtype", "scale", "brightest"),
    [
        ("float32", lambda x: x, 1),
        ("float32", lambda x: x / 255, 255),
        ("float32", lambda x: (x - 128) / 128, 255),
        ("float32", lambda x: 2 * x - 1, 1),
        ("float32", lambda x: (x - 0.1307) / 0.3081, 1),
        ("uint8", lambda x: tf.cast(x, "float32"), 255),
    ],
)
def test_predict_gives_pixels_the_range_that_the_graph_expects(run, dtype, scale, brightest):
    pixels = np.random.default_rng(0).integers(256, size=(9, 4, 4), dtype="uint8")
    with graph([None, 4, 4], dtype) as x:
        y = mlp(tf.reshape(scale(x), [-1, 16]))
        expected = save(y, {"x:0": pixels * (brightest / 255)})
    converted(run())
    np.testing.assert_allclose(kerasmlp.load("new.keras").scores(pixels), expected, atol=1e-4)


def test_columns_standardised_in_the_graph_keep_their_digits(run):
    mean, spread = np.float32([2000, 0, 1e5, 3, -7, 0.5]), np.float32([5, 1, 20, 0.1, 2, 1e-3])
    with graph() as x:
        expected = save(mlp((x - mean) / spread), {"x:0": X * spread + mean})
    assert_converted(run(), expected, X * spread + mean)


def test_an_output_activation_is_kept_and_a_loss_is_not(run):
    with graph() as x:
        y = tf.nn.relu(mlp(x))
        optimizer_for(y)
        expected = save(y)
    assert_converted(run(), expected)
    assert_refused(run("--activation", "tanh"), "ends in relu", status=1)
    assert_converted(run("--activation", "tanh", "--output-activation", "relu"), expected)
    for loss in (
        lambda y: tf.nn.sigmoid_cross_entropy_with_logits(
            labels=tf.placeholder("float32"), logits=y
        ),
        lambda y: abs(y - [1.0, 2.0, 3.0]),
    ):
        with graph() as x:
            tf.reduce_mean(loss(y := mlp(x)))
            expected = save(y)
        assert_converted(run(), expected)


def test_a_last_softmax_gives_probabilities_unless_scores_are_asked_for(run):
    with graph() as x:
        optimizer_for(y := mlp(x))
        scores, probabilities = save([y, tf.nn.softmax(y)])
    converted(run())
    np.testing.assert_allclose(
        kerasmlp.load("new.keras").predict_proba(X), probabilities, atol=1e-6
    )
    assert_converted(run("--output-activation", "linear"), scores)
    assert_converted(run("--activation", "tanh"), scores)


def test_nothing_is_written_where_the_old_graph_gives_other_scores(run):
    with graph() as x:
        # It passes for a relu, and the large weights after it then magnify the difference.
        hidden = tf.nn.relu(tf.matmul(x, variable(6, 5) / 1e4)) + 1e-6
        save(tf.matmul(hidden, variable(5, 3) * 1e4))
    assert_refused(run(), "differ by", status=1)


# Choices


@pytest.mark.parametrize("trained", [0, 1])
def test_of_a_network_built_twice_the_trained_one_is_taken(run, trained):
    with graph() as x:
        copies = [mlp(x), mlp(x)]
        steps = [optimizer_for(y) for y in copies]
        expected = save(copies[trained], step=steps[trained])
    assert_converted(run(), expected)


def test_a_copy_without_an_optimizer_is_passed_over_and_named(run):
    outcome = run(source=STORED / "built_twice")
    assert outcome.status == 0 and "second/w2" in outcome.out and "first/add_1" in outcome.out


def test_copies_that_share_their_weights_are_one_network(run):
    with graph() as x:
        weights = variable(6, 3)
        optimizer_for(tf.matmul(old_dropout(x, 0.5), weights))
        expected = save(tf.nn.softmax(tf.matmul(tf.constant(X), weights)))
    assert_converted(run(), expected)


def test_several_outputs_are_listed_and_can_be_chosen(run):
    with graph() as x:
        hidden = tf.tanh(dense(x, 5))
        heads = tf.nn.softmax(dense(hidden, 3), name="kind"), tf.tanh(dense(hidden, 1), "value")
        expected = save(heads)
    assert_refused(run(), "--output kind  (6-5-3", "--output value  (6-5-1")
    assert_converted(run("--output", "kind:0"), expected[0])
    assert_converted(run("--output", "value"), expected[1])
    assert_refused(run("--output", "kimd"), "Did you mean 'kind'")


def test_several_inputs_are_listed_and_a_later_start_can_be_chosen(run):
    with graph() as x:
        masked = tf.multiply(x, tf.placeholder("float32", [None, 6], "mask"), "masked")
        expected = save(mlp(masked), {masked: X})
    assert_refused(run(), "several inputs", "mask", "--input masked")
    assert_converted(run("--input", "masked"), expected)


def convolution(x):
    images = tf.nn.conv2d(tf.reshape(x, [-1, 2, 3, 1]), variable(1, 1, 1, 1), 1, "SAME")
    return tf.reshape(images, [-1, 6])


@pytest.mark.parametrize(
    ("build", "words"),
    [
        (lambda x: mlp(convolution(x)), "Conv2D"),
        (lambda x: convolution(dense(x, 6)), "Conv2D"),
        (lambda x: mlp(x + dense(x, 6)), "branches meet in AddV2"),
        (lambda x: mlp(x, tf.sin), "Sin"),
        (lambda x: tf.sin(mlp(x)), "Sin"),
        (lambda x: mlp(x, lambda u: tf.clip_by_value(u, 0, 50)), "Minimum"),
        (lambda x: mlp(x, lambda u: u - tf.reduce_mean(u, 0)), "statistics of each batch"),
        (lambda x: mlp(x, lambda u: u + tf.random_normal([5])), "RandomStandardNormal"),
        (lambda x: mlp(x, lambda u: 3 * u * tf.floor(0.5 + tf.random_uniform([5]))), "Random"),
        (lambda x: mlp(x[:, :4]), "StridedSlice"),
        (lambda x: tf.matmul(x, variable(6, 3) * np.nan), "NaN"),
    ],
)
def test_what_is_no_dense_network_is_refused_by_its_operation(run, build, words):
    with graph() as x:
        build(x)
        save()
    outcome = run()
    assert_refused(outcome, words)
    assert "damaged" not in outcome.err


def test_only_arithmetic_is_ever_run(run):
    calls = []
    with graph() as x:
        with tf.control_dependencies([tf.write_file("log.txt", "ran")]):
            mlp(tf.identity(x))
        save()
    assert converted(run()) and not Path("log.txt").exists()
    with graph() as x:
        mlp(x * tf.py_func(lambda: calls.append(1) or np.float32(2), [], tf.float32), inputs=6)
        save()
    assert_refused(run(), "PyFunc")
    assert not calls


# Bare weights

NAMES = {
    "scopes": lambda i: (f"fc{i + 1}/weights", f"fc{i + 1}/biases"),
    "letters": lambda i: (f"W{i + 1}", f"b{i + 1}"),
    "suffixes": lambda i: (f"W_fc{i}", f"b_fc{i}"),
    "layers": lambda i: (
        (f"dense_{i}/kernel", f"dense_{i}/bias") if i else ("dense/kernel", "dense/bias")
    ),
    "unnamed": lambda i: (None, None),
    "words": lambda i: (f"{'zyxw'[i] * 3}/W", f"{'zyxw'[i] * 3}/b"),
}


def save_stack(names="scopes", widths=(6, 5, 5, 5, 3), meta=False, extra=None):
    with graph() as y:
        for index, (_, units) in enumerate(pairwise(widths)):
            y = dense(tf.tanh(y) if index else y, units, names=NAMES[names](index))
        step = optimizer_for(y)
        if extra:
            variable(*extra[1], name=extra[0])
        return save(y, step=step, meta=meta)


@pytest.mark.parametrize("names", ["scopes", "letters", "suffixes", "layers", "unnamed"])
def test_the_usual_names_give_the_order_of_twelve_equal_layers(run, names):
    expected = save_stack(names, (6, *[5] * 11, 3))
    outcome = run("--activation", "tanh")
    assert_converted(outcome, expected)
    assert "12. 5 -> 3" in outcome.out and "Not checked" in outcome.out


def test_shapes_give_the_order_where_names_do_not(run):
    expected = save_stack("words", (6, 5, 4, 7, 3))
    assert_refused(run(), "needs --activation")
    assert_converted(run("--activation", "tanh", source="old/model.ckpt.index"), expected)


def test_an_estimators_slots_are_no_layers(run):
    shutil.copytree(STORED / "estimator_like", "old")
    expected = converted(run())(X)
    Path("old/model.ckpt.meta").unlink()
    assert_converted(run("--activation", "relu"), expected)


@pytest.mark.parametrize("meta", [False, True])
def test_an_order_can_be_given_and_a_graph_checks_it(run, meta):
    expected = save_stack("words", meta=meta)
    flags = ("--activation", "tanh", "--layers")
    assert_converted(run(*flags, "zzz", "yyy/W", "xxx/W:xxx/b", "www"), expected)
    if meta:
        assert_refused(run(*flags, "zzz", "xxx", "yyy", "www"), "--layers", status=1)
    else:
        assert_refused(run(*flags[:2]), "ambiguous")


@pytest.mark.parametrize("extra", [("conv/W", (3, 3, 1, 4)), ("bn/gamma", [5]), ("head/W", (9, 2))])
def test_bare_weights_of_other_networks_are_refused(run, extra):
    save_stack(extra=extra)
    assert_refused(run("--activation", "tanh"), extra[0])
