# RUN goes before each program, for an emulator that does not follow execve.
.PHONY: all
all: sorted.out packed.out summed.out counted.out ; @$(RUN)cat $^
sorted.out: ; @$(RUN)sort -r input | $(RUN)cksum >$@
packed.out: ; @$(RUN)xz -0 -T1 <input | $(RUN)cksum >$@
summed.out: ; @$(RUN)sha256sum input >$@
counted.out: ; @$(RUN)grep -c 7 input >$@
