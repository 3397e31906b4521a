int stage;
struct Unwound { ~Unwound() { stage = 2; } };
int verify(int slot) { stage = 1; throw slot; }
int guarded() { Unwound guard; return verify(9); }
int catches() { try { return guarded(); } catch (int) { return 3; } }
int main() {
    catches(); // inside
    try {
        guarded(); // throws
        stage = 99;
    } catch (int) { // landing
        stage = 4;
    }
    return 0;
}
