// The functions of map.comp: an unused number, a name for the table of operations, and a GLSL expression. It
// may read the vec4 values x and y of the two operands, and the node's first_parameter and second_parameter.
// clang-format off
MAP_FUNCTION(0, IDENTITY, x)
MAP_FUNCTION(1, AFFINE, x * first_parameter + second_parameter)
MAP_FUNCTION(2, FILL, vec4(second_parameter))
MAP_FUNCTION(3, CLAMP, max(min(x, second_parameter), first_parameter))
MAP_FUNCTION(4, RELU, max(x, 0.0))
MAP_FUNCTION(5, SILU, x * sigmoid(x))
MAP_FUNCTION(6, GELU, gelu(x))
MAP_FUNCTION(7, SIGMOID, sigmoid(x))
MAP_FUNCTION(8, TANH, vec4(bounded_tanh(x.x), bounded_tanh(x.y), bounded_tanh(x.z), bounded_tanh(x.w)))
MAP_FUNCTION(9, ADD, x + y)
MAP_FUNCTION(10, SUBTRACT, x - y)
MAP_FUNCTION(11, MULTIPLY, x * y)
MAP_FUNCTION(12, DIVIDE, x / y)
MAP_FUNCTION(13, REGLU, max(x, 0.0) * y)
MAP_FUNCTION(14, SWIGLU, x * sigmoid(x) * y)
MAP_FUNCTION(15, GEGLU, gelu(x) * y)
// clang-format on
