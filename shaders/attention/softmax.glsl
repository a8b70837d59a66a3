// The online softmax, in base 2. A row's weights are 2^(score - reference). The reference is a whole number,
// so moving it scales the sums exactly. It moves only when one of the row's own scores passes it by a margin:
// seldom, and never because of another row. docs/attention.md gives the order of the sums.
const float LOG2_E = 1.44269504;
const float HIDDEN_SCORE = -3.4028235e38;
// Of a row that has seen no key. A hidden score lies far enough below it to have a weight of zero.
const float NO_REFERENCE = -1.7e38;
#define NOT_A_NUMBER uintBitsToFloat(0x7fc00000u)

// 2^exponent, exactly, for a whole number that is not positive.
float decay_of(float exponent) { return uintBitsToFloat(uint(127 + int(max(exponent, -127.0))) << 23); }

// A row that saw no key gives zeros.
vec4 normalized(vec4 sums, float total) {
  precise vec4 result = sums * (total == 0.0 ? 0.0 : 1.0 / total);
  return result;
}
