#include "run/rotated_parts.h"

#include <algorithm>
#include <cstdlib>
#include <map>
#include <set>
#include <tuple>

namespace rdmascope {
namespace {

/// What the parts' names share: tcpdump, dumpcap and editcap tell them apart by digits.
std::string name_without_numbers(std::string path) {
  const auto name = path.begin() + static_cast<std::ptrdiff_t>(path.rfind('/') + 1);
  path.erase(std::remove_if(name, path.end(), [](char c) { return c >= '0' && c <= '9'; }),
             path.end());
  // Older parts may have been compressed.
  for (const std::string_view packed : {".gz", ".zst", ".lz4", ".xz", ".bz"}) {
    if (path.ends_with(packed)) path.resize(path.size() - packed.size());
  }
  return path;
}

bool takes_up(const CaptureReport& earlier, const CaptureReport& later, Nanos longest_gap) {
  const Nanos gap = later.span.first.time - earlier.span.last.time;
  if (gap < 0 || gap > longest_gap) return false;
  // Two taps see the same traffic for equally long, and their clocks may put it end to end.
  const Nanos length = earlier.span.duration();
  if (std::abs(later.span.duration() - length) < length / 50 &&
      name_without_numbers(earlier.path) != name_without_numbers(later.path))
    return false;
  std::set<std::tuple<Address, Address, std::uint32_t>> flows;
  for (const Stream& stream : earlier.streams) flows.emplace(stream.src, stream.dst, stream.dst_qp);
  return std::any_of(later.streams.begin(), later.streams.end(), [&](const Stream& stream) {
    return flows.contains({stream.src, stream.dst, stream.dst_qp});
  });
}

/// Moves the series among `captures` into `all`, and returns the captures that are in none.
std::vector<const CaptureReport*> take_series(std::vector<const CaptureReport*> captures,
                                              Nanos longest_gap,
                                              std::vector<std::vector<std::string>>& all) {
  std::stable_sort(captures.begin(), captures.end(), [](const auto* a, const auto* b) {
    return a->span.first.time < b->span.first.time;
  });
  std::vector<const CaptureReport*> rest;
  for (std::size_t next = 0; next < captures.size();) {
    std::vector<std::string> series{captures[next++]->path};
    for (; next < captures.size() && takes_up(*captures[next - 1], *captures[next], longest_gap);
         ++next)
      series.push_back(captures[next]->path);
    if (series.size() == 1) {
      rest.push_back(captures[next - 1]);
    } else {
      all.push_back(std::move(series));
    }
  }
  return rest;
}

}  // namespace

std::vector<std::vector<std::string>> rotated_parts(const Report& report) {
  // A cut may fall in the wait for a retry. Files with unlike names must follow each other closely.
  constexpr Nanos gap_for_namesakes = 5 * second;
  constexpr Nanos gap_for_others = 100 * millisecond;
  std::map<std::string, std::vector<const CaptureReport*>> namesakes;
  for (const CaptureReport& capture : report.captures) {
    if (!capture.span.empty()) namesakes[name_without_numbers(capture.path)].push_back(&capture);
  }
  std::vector<std::vector<std::string>> all;
  std::vector<const CaptureReport*> others;
  for (const auto& group : namesakes) {
    const std::vector<const CaptureReport*> rest =
        take_series(group.second, gap_for_namesakes, all);
    others.insert(others.end(), rest.begin(), rest.end());
  }
  take_series(others, gap_for_others, all);
  return all;
}

}  // namespace rdmascope
