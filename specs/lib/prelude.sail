// The usual starting point for a small model.

$include <option.sail>
$include <vector_dec.sail>
