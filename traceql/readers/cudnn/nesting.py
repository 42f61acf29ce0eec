"""Which descriptor each parameter belongs to: by indentation, or where that is lost by what descriptors hold."""

import re

from traceql.readers.cudnn.parameters import MAX_DEPTH, Parameter

# A pattern for the `name`, or the `name:type`, of each child.
_CHILDREN = {
    "cudnnTensorDescriptor_t": "dataType|nbDims|dimA|strideA",
    "cudnnFilterDescriptor_t": "dataType|vect|nbDims|dimA|format",
    "cudnnConvolutionDescriptor_t": "mode|dataType|mathType|reorderType|arrayLength|padA|strideA|dilationA|groupCount",
    "cudnnActivationDescriptor_t": "coef|mode|reluNanOpt|swish.*",
    "cudnnPoolingDescriptor_t": "mode|maxpoolingNanOpt|nbDims|windowDimA|pad(?:ding)?A|strideA",
    "cudnnOpTensorDescriptor_t": "op|compType|nanOpt",
    "cudnnReduceTensorDescriptor_t": "op|compType|nanOpt|indices|indicesType",
    "cudnnLRNDescriptor_t": "lrn(?:N|Alpha|Beta|K)",
    "cudnnDropoutDescriptor_t": "dropout|seed|states|nstates|stateSizeInBytes",
    "cudnnSpatialTransformerDescriptor_t": "samplerType|dataType|outputTensorNbDims|(?:grid|theta)DimA",
    "cudnnTensorTransformDescriptor_t": "nbDims|destFormat|padBeforeA|padAfterA|foldA|direction",
    "cudnnRNNDataDescriptor_t": "dataType|dimA|seqLengthArray|layout|paddingFill",
    "cudnnSeqDataDescriptor_t": "dataType|time|batch|beam|vect|axes|seqLengthArray(?:Size)?|paddingFill",
    "cudnnRNNDescriptor_t": "algo|(?:cell|bias|input|math|clip)Mode|(?:input|hidden|proj)Size|numLayers|dropoutDesc"
    "|bidirectional|dataType|mathPrec|[lr]clip|clipNanOpt|auxFlags",
    "cudnnAttnDescriptor_t": "attnMode|nHeads|smScaler|dataType|mathPrec|mathType|(?:attn|post)DropoutDesc"
    "|[qkvo](?:Proj)?Size|(?:qo|kv)MaxSeqLength|max(?:Batch|Beam)Size",
    "cudnnBackendDescriptor_t": "CUDNN_.*",
    "CUDNN_BACKEND_TENSOR_DESCRIPTOR": "type|nbDims|dimA|strideA|uid|alignmentInBytes|is[A-Z].*|vect.*|reorder.*"
    "|ragged.*",
    "CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR": "computeType|mode|nbDims|upperPadA|lowerPadA|strideA|dilationA",
    "CUDNN_BACKEND_OPERATION_SOFTMAX_DESCRIPTOR": "(?:x|y|stats|max|sumExp|sink)Desc|statsLog2",
    "CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR": "Uid=.*|Workspace",
    "CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR": r"(?!\w+Desc:).*:CUDNN_BACKEND_OPERATION_\w+",
    "CUDNN_BACKEND_ENGINE_DESCRIPTOR": "opGraph|engine_id|knobDesc|numericalNotes|behaviorNotes|deviceProp",
    "CUDNN_BACKEND_ENGINECFG_DESCRIPTOR": "engine",
    "CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR": "engcfg",
}
_OF_THE_CALL = re.compile(r"attribute(?:Name|Type)|variantPack|handle(?:Stream)?|status")


def nest(flat: list[Parameter]) -> list[Parameter]:
    """The parameters of the call itself, with the others moved into their descriptors."""
    indents = [parameter.indent for parameter in flat]
    indented = bool(flat) and max(indents) - min(indents) > 1
    top: list[Parameter] = []
    stack: list[Parameter] = []
    for parameter in flat:
        while stack and not (parameter.indent > stack[-1].indent if indented else _belongs(parameter, stack)):
            stack.pop()
        siblings = stack[-1].children if stack else top
        assert siblings is not None
        siblings.append(parameter)
        if parameter.children is not None and len(stack) < MAX_DEPTH:
            stack.append(parameter)
    return top


def _belongs(parameter: Parameter, stack: list[Parameter]) -> bool:
    """Whether the innermost open descriptor holds this parameter."""
    *outer, inner = stack
    if inner.type in _CHILDREN:
        return _lists(inner, parameter) and ("GRAPH" in inner.type or not inner.has(parameter.name))
    # The many descriptors of the graph API hold whatever nothing around them has a claim to.
    claimed = _OF_THE_CALL.fullmatch(parameter.name) or any(_lists(other, parameter) for other in outer)
    if inner.type.startswith("CUDNN_BACKEND_") and not claimed:
        return inner.type.startswith("CUDNN_BACKEND_OPERATION_") or not outer or parameter.children is None
    return False


def _lists(descriptor: Parameter, parameter: Parameter) -> bool:
    pattern = _CHILDREN.get(descriptor.type)
    return bool(pattern and re.fullmatch(f"(?:{pattern})(?::.*)?", f"{parameter.name}:{parameter.type}"))
