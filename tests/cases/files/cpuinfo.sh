# /proc/cpuinfo describes the RISC-V hart, not the host. Oracle: QEMU 10.
source "$CASE/lib.sh"
build show <<'C'
int main(void) {
    FILE *info = fopen("/proc/cpuinfo", "r");
    must(info);
    for (int c; (c = getc(info)) != EOF;) putchar(c);
}
C
try guest ./show
out_lacks '^(vendor_id|flags|Features)\s'
out_has '^processor\s*: 0$'; out_has '^hart\s*: [0-9]'; out_has '^isa\s*: rv64imafdc'
