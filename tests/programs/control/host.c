#include <dlfcn.h>
__thread int depth = 2;
int main(int count, char **arguments) {
    depth += 5;
    return ((int (*)(int))dlsym(dlopen(arguments[1], RTLD_NOW), "primitive"))(30);
}
