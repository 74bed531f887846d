// What the page's own scripts draw. Times are nanoseconds from the capture's first frame.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "model/report.h"
#include "model/timeline.h"

namespace rdmascope {

/// A page tells the whole story of this many captures, the worst, and lists the others.
inline constexpr std::size_t most_captures_on_a_page = 24;

/// Rows of numbers, kept by column as the difference from the row before, which is mostly short.
/// runningSums() in scripts/formats.js undoes that.
class NumberColumns {
 public:
  explicit NumberColumns(std::size_t count) : last_(count), differences_(count) {}

  template <typename... Numbers>
  void add_row(Numbers... numbers) {
    add({static_cast<std::int64_t>(numbers)...});
  }
  const std::vector<std::vector<std::int64_t>>& differences() const { return differences_; }

 private:
  void add(std::initializer_list<std::int64_t> row);

  std::vector<std::int64_t> last_;
  std::vector<std::vector<std::int64_t>> differences_;
};

/// An address, a name and a label for each.
Json hosts_json(std::span<const Address> hosts, const HostNames& names);

/// The stream of a finding that suffered most, or no_stream.
StreamId worst_stream(const CaptureReport& capture, const Finding& finding);
/// Those that are charted in most detail: `chosen`, one of each finding, then the worst and the
/// busiest.
std::vector<StreamId> featured_streams(const CaptureReport& capture, StreamId chosen = no_stream);

/// A script element for each chart's data. `sharers` captures share the page.
std::string chart_data_html(const CaptureReport& capture, std::size_t sharers);

}  // namespace rdmascope
