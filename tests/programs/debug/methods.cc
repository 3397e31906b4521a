// Overloads, methods, and each way in which a struct is passed and returned.
#include <list>
#include <map>
#include <memory>
#include <string>
#include <vector>

struct Mixed { int count; double share; };
struct Floats { float x, y; };
struct Small { int a, b; };
struct Large { long words[5]; };
struct Owner { long held; ~Owner() {} };

struct Named { long tag = 5; virtual int size() const { return 1; } int plain() { return 10; } };
struct Counted { long uses = 6; long count() const { return uses; } };
struct Text : Named, Counted { int size() const override { return 2; } int plain() { return 20; } };

struct Machine {
    std::vector<long> stack{4, 9};
    long peek(int depth) const { return stack[stack.size() - 1 - depth]; } // peeking
    long &top() { return stack.back(); }
    int depth() const { return stack.size(); }
    static int version() { return 3; }
};

int twice(int n) { return 2 * n; }
double twice(double n) { return 2 * n; }
int width(long) { return 8; }
int width(short) { return 2; }
long plus_one(const long &n) { return n + 1; }
long uses_of(const Counted *counted) { return counted->uses; }
double area(Floats sides) { return sides.x * sides.y; }
Mixed mixed() { return {7, 2.5}; }
Floats floats() { return {1.5, 4}; }
Small small() { return {1, 2}; }
Large large() { return {{1, 2, 3, 4, 5}}; }
Owner owner(long n) { return {n}; }
std::string name() { return "machine"; }

int main() {
    Machine machine;
    Text text;
    Named *named = &text;
    auto owned = std::make_unique<Machine>();
    std::map<int, long> map{{1, 11}};
    std::list<int> list{12};
    auto entry = map.begin();
    auto link = list.begin();
    Floats sides = floats();
    mixed(), small(), large(), owner(1), name(); // returning
    return machine.peek(0) + machine.top() + machine.depth() + Machine::version() + named->plain()
        + text.plain() + text.count();
}
