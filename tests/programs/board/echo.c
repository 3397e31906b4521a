/* Clears the UART as drivers do, and then echoes lines by polling, until a `q`. */
#include "board.h"

void main(void) {
    UART(2) = 7; (void)UART(5); (void)UART(0);
    print("> ");
    for (;;) {
        while (!(UART(5) & 1)) {}
        char key = UART(0);
        if (key == 'q') leave(7);
        else if (key == 3) print("<interrupt>");
        else if (key == '\r' || key == '\n') print("\r\n> ");
        else put(key >= 'a' && key <= 'z' ? key - 32 : key);
    }
}
