/* A process with a global to watch, a float, and a function that runs after a long loop. */

#include <stdio.h>
#include <stdlib.h>

long total;
int setting = 1;

__attribute__((noinline)) long add(long amount) {
  total += amount;
  return total;
}

__attribute__((noinline)) double half(double value) { return value / 2; }

int main(int count, char **arguments) {
  setting = 2;
  for (volatile long spin = count > 1 ? atol(arguments[1]) : 0; spin != 0; spin--) {}
  for (long amount = 1; amount <= 4; amount++) add(amount);
  printf("%ld %.1f\n", total, half(total * setting));
  return total;
}
