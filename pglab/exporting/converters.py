"""The exported Keras model as ONNX and for LiteRT, whose runtimes need no TensorFlow.

Each function writes its file, and returns what that runtime makes of the `given` inputs.
"""

import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from agents.errors import InputError, unknown
from agents.experience.spaces import Array
from pglab.envs.making import missing_extra

Arrays = dict[str, Array]

_OPSET = 18


def checked(formats: Sequence[str]) -> list[str]:
    names = list(dict.fromkeys([formats] if isinstance(formats, str) else formats))
    for name in names:
        if name not in FORMATS:
            raise unknown("format", str(name), FORMATS)
    if "onnx" in names and not (find_spec("tf2onnx") and find_spec("onnxruntime")):
        raise missing_extra("an export as ONNX", "onnx")
    if "litert" in names and not find_spec("ai_edge_litert"):
        raise InputError("an export for LiteRT needs ai-edge-litert, which is not installed")
    return names


def _function(model: Any, given: Arrays) -> Any:
    """The model, with its inputs and outputs under their names, for a batch of any size."""
    import tensorflow as tf

    def policy(*inputs: Any) -> Any:
        results = model(dict(zip(given, inputs, strict=True)) if inputs[1:] else inputs[0])
        return {name: tf.identity(result, name) for name, result in results.items()}

    specs = [tf.TensorSpec([None, x.shape[1]], name=name) for name, x in given.items()]
    return tf.function(policy, input_signature=specs, autograph=False)


def _onnx(model: Any, folder: Path, given: Arrays) -> Arrays:
    import onnxruntime
    import tf2onnx

    function, path = _function(model, given), folder / "policy.onnx"
    with _quiet("tf2onnx", "tensorflow"):
        tf2onnx.convert.from_function(
            function, function.input_signature, _OPSET, output_path=str(path)
        )
    try:
        session = onnxruntime.InferenceSession(path)
    except Exception as error:  # its exceptions have no common class
        raise InputError(f"ONNX lacks one of its operations: {error}") from None
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(names, given), strict=True))


def _litert(model: Any, folder: Path, given: Arrays) -> Arrays:
    import tensorflow as tf
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    holder = tf.Module()
    holder.weights = [variable.value for variable in model.variables]
    traced = _function(model, given).get_concrete_function()
    try:
        with _quiet("tensorflow", "absl"):
            content = tf.lite.TFLiteConverter.from_concrete_functions([traced], holder).convert()
    except Exception as error:  # the converter's own class is not public
        missing = set(re.findall(r"'tf\.(\w+)' op", str(error)))
        raise InputError(f"LiteRT lacks {', '.join(missing) or error}") from None
    (folder / "policy.tflite").write_bytes(content)
    plain = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    lite = Interpreter(model_content=content, experimental_op_resolver_type=plain)
    return dict(lite.get_signature_runner()(**given))


@contextmanager
def _quiet(*loggers: str) -> Iterator[None]:
    """The converters report each of their passes."""
    with ExitStack() as stack:
        for logger in map(logging.getLogger, loggers):
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.CRITICAL)
        yield


FORMATS = {"onnx": _onnx, "litert": _litert}
