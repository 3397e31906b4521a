// The containers of LLVM's C++ library. Only its headers are used, so the little that they need
// of the library itself is here, and no destructor runs.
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
#include <unistd.h>
#include <unordered_map>
#include <variant>
#include <vector>

template class std::basic_string<char>;
_LIBCPP_BEGIN_NAMESPACE_STD
size_t __next_prime(size_t least) { return least | 1; }
_LIBCPP_END_NAMESPACE_STD

struct Point { int x; long y; };

int main() {
    std::string brief = "abc", lengthy(40, 'x');
    std::string_view view = "seen";
    std::vector<Point> points{{1, 2}, {3, 4}};
    std::vector<bool> bits{true, false, true};
    std::array<int, 2> both{5, 6};
    std::deque<long> queue;
    for (long n = 0; n < 1000; n++) queue.push_front(n);
    std::list<int> list{7, 8};
    std::forward_list<short> chain{9, 10};
    std::map<int, long> squares;
    for (int n = 0; n < 50; n++) squares[n * 7 % 50] = n * 7 % 50 * (n * 7 % 50);
    std::map<std::string, char> letters{{"b", 'B'}, {"a", 'A'}};
    std::set<int> set{3, 1, 2};
    std::unordered_map<int, Point> table{{11, {12, 13}}};
    std::tuple<int, double> tuple{1, 2.5};
    std::optional<int> some = 14, none;
    std::variant<int, Point> either = Point{15, 16};
    auto owner = std::make_unique<Point>(Point{17, 18});
    auto shared = std::make_shared<int>(19);
    auto place = points.begin() + 1;
    _exit(0); // built
}
