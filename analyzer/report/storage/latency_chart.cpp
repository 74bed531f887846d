#include "report/storage/latency_chart.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace rdmascope::storage {

void add_latency_chart(std::span<const RankedPair> pairs, CaptureReport& report) {
  constexpr std::size_t most_charted = 4;
  for (const RankedPair& each : pairs.first(std::min(pairs.size(), most_charted))) {
    const LatencySeries& series = each.pair->series;
    if (series.bins().empty()) continue;
    Json& chart = report.charts[latency_chart_name].emplace_back();
    chart["title"] =
        fmt::format("{} latency, {} → {}", protocol_titles[static_cast<int>(each.key->protocol)],
                    report.names.label(each.key->initiator), report.names.label(each.key->target));
    Json& bins = chart["bins"];
    for (const LatencySeries::Bin& bin : series.bins()) {
      if (bin.commands == 0) continue;
      const TimeSplit& longest = bin.longest;
      bins.push_back(std::array{bin.longest_sent.time - report.span.first.time,
                                static_cast<Nanos>(bin.longest_sent.frame),
                                static_cast<Nanos>(bin.commands),
                                bin.total / static_cast<Nanos>(bin.commands), longest.target,
                                longest.network, longest.initiator});
    }
  }
}

}  // namespace rdmascope::storage
