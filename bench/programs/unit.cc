// One unit of the program with much debug information. It is linked in many times over.
#include <algorithm>
#include <deque>
#include <map>
#include <regex>
#include <set>
#include <sstream>
#include <string>
#include <unordered_map>
#include <vector>

namespace
{

template <typename Key> std::size_t rank(const std::vector<Key> &keys)
{
    std::map<Key, unsigned> counts;
    std::unordered_map<Key, std::deque<std::size_t>> positions;

    for (std::size_t i = 0; i < keys.size(); i++) {
        counts[keys[i]]++;
        positions[keys[i]].push_back(i);
    }

    std::vector<std::pair<Key, unsigned>> ranking(counts.begin(), counts.end());

    std::stable_sort(ranking.begin(), ranking.end(),
                     [](const auto &a, const auto &b) { return a.second > b.second; });
    return positions[ranking.front().first].back();
}

} // namespace

extern "C" std::size_t unit(unsigned seed)
{
    const std::regex field("([a-z]+)=([0-9]+)");
    std::ostringstream log;
    std::vector<std::string> names;
    std::vector<long> integers;
    std::vector<double> roots;

    for (unsigned i = 0; i < 500; i++, seed = seed * 1664525 + 1013904223)
        log << "key" << static_cast<char>('a' + seed % 26) << '=' << (seed >> 20) << ' ';

    const std::string text = log.str();

    for (std::sregex_iterator match(text.begin(), text.end(), field), end; match != end; ++match) {
        names.push_back((*match)[1]);
        integers.push_back(std::stol((*match)[2]));
        roots.push_back(static_cast<double>(integers.back()) / 7);
    }
    return rank(names) + rank(integers) + rank(roots);
}
