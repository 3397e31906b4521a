// Classes, containers and names, for printing and for `break`.
#include <array>
#include <deque>
#include <forward_list>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <tuple>
#include <unordered_map>
#include <variant>
#include <vector>

int depth = -1;

namespace vm {
enum class Opcode : unsigned char { Push, Add = 200 };
enum Flags { Marked = 1, Pinned = 4 };
constexpr int limit = 77;
double scale = 1.5;

struct Cell {
    long tag = 11;
    virtual ~Cell() {}
};
struct Coloured : virtual Cell { long colour = 22; };
struct Counted : virtual Cell { long count = 33; };
struct Box : Coloured, Counted {
    long payload = 44;
    static int made;
    Box() { made++; }
};
int Box::made = 5;

struct Left { int same = 1; };
struct Right { int same = 2; };
struct Both : Left, Right { int own = 3; };

template <class T> struct Stack {
    int depth = 0;
    T top{};
    void push(const T &value) {
        static double calls = 0.5;
        calls++;
        top = value; // pushing
        depth++;
    }
    bool operator<(int other) { return depth < other; }
};
}

struct alignas(64) Wide { long x; };
struct Ring { std::shared_ptr<Ring> next; };
int emit(int word) { return word + 1; }
int emit(const char *text) { return text[0]; }

int main() {
    vm::Box box;
    vm::Counted *counted = &box;
    vm::Cell &cell = box;
    vm::Both both;
    vm::Right *right = &both;
    long number = 100, &alias = number;
    int vm::Both::*field = &vm::Both::own;
    vm::Opcode opcode = vm::Opcode::Add;
    vm::Flags flags = vm::Flags(vm::Marked | vm::Pinned);
    std::vector<int> offsets{30, 50, 80}, none;
    std::vector<bool> bits{true, false, true};
    std::vector<std::string> words{"short", "a word that is too long to be stored in place"};
    std::string_view view = std::string_view(words[1]).substr(2, 4);
    std::wstring wide = L"h\u00e9";
    std::array<short, 2> pair{1, -2};
    std::deque<long> queue;
    std::map<int, int> squares;
    for (int i = 0; i < 150; i++) queue.push_front(i), squares[i * 37 % 150] = i * 37 % 150 * (i * 37 % 150);
    std::list<Wide> chain{{1}, {2}};
    std::forward_list<int> forward{7, 8};
    std::map<std::string, int> names{{"two", 2}, {"one", 1}};
    std::set<char> letters{'b', 'a'};
    std::unordered_map<int, double> table{{4, 0.5}};
    std::tuple<int, char, double> tuple{1, 'c', 2.5};
    std::optional<int> cached = 444, missed;
    std::variant<int, std::string> either = "text";
    std::unique_ptr<vm::Cell> owned = std::make_unique<vm::Box>();
    auto shared = std::make_shared<long>(9001);
    std::weak_ptr<long> weak = shared;
    auto ring = std::make_shared<Ring>();
    ring->next = ring;
    vm::Stack<long> longs;
    vm::Stack<std::string> strings;
    longs.push(alias + vm::limit); // built
    longs.push(2);
    strings.push(words[0]);
    return emit(7) + emit("nop") + (longs < 1) + (both.*field) + counted->tag + cell.tag + right->same;
}
