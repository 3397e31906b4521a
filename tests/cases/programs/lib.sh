# RV64_ROOT is a folder into which Debian's riscv64 packages have been unpacked.
needs RV64_ROOT

# debian PROGRAM ARG...: runs a program of the root, with a fixed environment. The programs that it starts are the
# root's too. With GUEST they are the host's, since QEMU passes execve on to the host.
debian() (
    local program=$RV64_ROOT/usr/bin/$1
    [[ $1 != */* ]] || program=$RV64_ROOT/$1
    unset "${!PYTHON@}" "${!PERL@}" "${!GIT_@}" "${!NODE_@}" "${!JAVA_@}" "${!FZF_@}" "${!RIPGREP_@}" "${!XZ_@}" MAKEFLAGS BASH_ENV
    export HOME=$PWD LC_ALL=C TZ=UTC PYTHONDONTWRITEBYTECODE=1 GIT_CONFIG_NOSYSTEM=1
    export GIT_{AUTHOR,COMMITTER}_NAME=test GIT_{AUTHOR,COMMITTER}_EMAIL=test@invalid
    [[ -n ${GUEST:-} ]] || export PATH=$RV64_ROOT/usr/bin GIT_EXEC_PATH=$RV64_ROOT/usr/lib/git-core
    SYSROOT=$RV64_ROOT guest "$program" "${@:2}"
)

# needs_host PROGRAM: skips the case unless the host has it.
needs_host() { command -v "$1" >/dev/null || { echo "install $1"; exit 77; }; }
