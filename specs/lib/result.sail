// A value, or why there is none.

union result('value : Type, 'error : Type) = { Ok : 'value, Err : 'error }
