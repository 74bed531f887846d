#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "model/counters.h"

namespace rdmascope::evidence {

struct KnownCounter {
  CounterId id;
  std::optional<std::uint8_t> priority;
};

/// Looks a name up among those of every driver and exporter, whatever its case and punctuation.
std::optional<KnownCounter> counter_named(std::string_view name);
/// The driver's own name for a Prometheus metric; empty if the metric is not about RDMA or a NIC.
/// rdma_exporter has a part of some names in its `labels`.
std::string name_behind_metric(std::string_view metric, std::string_view labels = {});

/// The value of a label, from the text between a metric's braces; empty if it is absent.
std::string_view metric_label(std::string_view labels, std::string_view name);

}  // namespace rdmascope::evidence
