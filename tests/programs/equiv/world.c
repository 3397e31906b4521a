/* Built as objects, with and without -DOTHER. What differs is not in the bits of the result alone. */
#ifdef OTHER
#define EITHER(one, other) other
/* This moves what follows to other addresses. */
const char padding[24] = "padding";
long more_padding = 1;
#else
#define EITHER(one, other) one
#endif

long sample(long channel);
void report(const char *text, int value);
void reset(void);
_Noreturn void stop(int status);
extern long shared, other_shared;

long same_call(long channel) { return EITHER(sample(channel) * 2, sample(channel) << 1); }
long other_result(long channel) { return sample(channel) & EITHER(1, 3); }
long other_argument(long channel) { return sample(channel + EITHER(0, (channel == 4242))); }
void other_order(void) { EITHER((reset(), sample(0)), (sample(0), reset())); }
void same_report(int x) { report("value", EITHER(x + x, 2 * x)); }
void other_report(int x) { report(EITHER("on", "off"), x); }
void store_after_call(long *p) { EITHER((*p = 1, reset()), (reset(), *p = 1)); }
long load_after_call(long *p) { long old = *p; reset(); return EITHER(*p, old); }
long other_status(long x) { if (x == 99) stop(EITHER(1, 2)); return x; }
long same_polling(long n) { long all = 0; for (long i = EITHER(0, 1); i EITHER(<, <=) n && i < EITHER(999, 1000); i++) all += sample(7); return all; }
void same_server(void) { for (;;) report("", EITHER(sample(0) + 1, 1 + sample(0))); }
void other_server(void) { for (long i = 0;; i++) report("", i == 1l << 40 ? EITHER(1, 2) : 0); }

long same_callback(long (*f)(long), long x) { return EITHER(f(x) * 2, f(x) << 1); }
long other_callback(long (*f)(long), long x) { return f(x + EITHER(0, 1)); }

long same_outside_variable(void) { return EITHER(shared + other_shared, other_shared + shared); }
long other_outside_variable(void) { return EITHER(shared, other_shared); }

const char *same_text(int agreed) { return agreed ? "yes" : "no"; }
const char *other_text(int agreed) { return agreed ? EITHER("yes", "aye") : "no"; }
void other_stored_text(const char **out) { *out = EITHER("left", "port"); }
static const char *const days[] = {"Mon", "Tue", "Wed", EITHER("Thu", "Thr")};
const char *same_day(unsigned day) { return days[day & 1]; }
const char *other_day(unsigned day) { return days[day & 3]; }
long first, second;
long *same_global_address(void) { return &first; }
long *other_global_address(void) { return EITHER(&first, &second); }

/* These agree only on the first call. */
long calls;
long other_later(void) { return EITHER(calls++, (calls++, 0)); }
#ifndef OTHER
static long never_written[2] = {3, 4};
#endif
long same_setting(int i) { return EITHER(never_written[i & 1], 3 + (i & 1)); }
long limit = EITHER(5, 6);
long other_first_value(void) { return limit; }

void other_frame(long i) { volatile char seen[16]; seen[i & EITHER(15, 31)] = 1; }
int same_local_table(int i) { int squares[4] = {0, 1, 4, 9}; return EITHER(squares[i & 3], (i & 3) * (i & 3)); }

void same_fence(volatile long *box, long x) { box[0] = EITHER(x + x, x * 2); __asm__ volatile("fence w,w"); box[1] = 1; }
void other_fence(volatile long *box, long x) { box[0] = x; __asm__ volatile(EITHER("fence w,w", "")); box[1] = 1; }
void store_after_fence(volatile long *box) { EITHER(box[0] = 1, ); __asm__ volatile("fence w,w"); EITHER(, box[0] = 1); }
long other_ordering(long *p) { return __atomic_exchange_n(p, 1, EITHER(__ATOMIC_ACQUIRE, __ATOMIC_RELAXED)); }

long other_rounding(double x) {
    long result;
    __asm__ volatile(EITHER("fcvt.l.d %0, %1, rtz", "fsrmi 1; fcvt.l.d %0, %1") : "=r"(result) : "f"(x));
    return result;
}

long same_trap(long x) { if (EITHER(x < 0, x >> 63)) __builtin_trap(); return x; }
long other_trap(long x) { if (x == EITHER(-5, -6)) __builtin_trap(); return x; }

long hook(long x) __attribute__((weak));
long other_if_linked(long x) { return hook ? hook(x) + EITHER(0, 1) : 0; }
