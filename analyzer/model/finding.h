#pragma once

#include <nlohmann/json.hpp>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/observation.h"
#include "model/severity.h"
#include "model/sightings.h"
#include "wire/address.h"

namespace rdmascope {

using Json = nlohmann::ordered_json;

/// A counter that would confirm a finding, and where to read it.
struct Counter {
  std::string name;
  std::string host;
};

enum class Confidence : std::uint8_t { high, medium };

/// Text in a finding is plain and already printable(); each format escapes it.
struct Finding {
  std::uint32_t id = 0;
  std::string rule;
  /// A rule may leave this off, which stands for its default.
  Severity severity = Severity::off;
  /// Who: "192.0.2.1 → 192.0.2.2  QP 0x000012". Empty for the capture as a whole.
  std::string subject;
  /// What, how much, when and on what evidence, in whole sentences.
  std::string summary;
  /// A rule may leave this empty, which stands for its general advice.
  std::string advice;
  std::vector<Counter> counters;
  Confidence confidence = Confidence::high;

  std::vector<StreamId> streams;
  /// Sender first. With `streams`, `span` and `priority`, these say which findings are related.
  std::vector<Address> hosts;
  std::optional<std::uint8_t> priority;
  Span span;
  /// The few frames that show it best. They get `rdma.finding` and an expert item.
  std::vector<FrameNumber> frames;
  /// Selects the evidence, `frames` among it. Left empty, it is made from the streams and span.
  std::string filter;
  Nanos time_lost = 0;
  Json evidence = Json::object();
  std::vector<std::uint32_t> caused_by;

  void cite(Moment moment) {
    span.include(moment);
    if (moment.frame != 0) frames.push_back(moment.frame);
  }
  void cite(const Sightings& sightings) {
    span.include(sightings.span);
    frames.insert(frames.end(), sightings.frames.begin(), sightings.frames.end());
  }
};

/// A check that this capture cannot support.
struct Inconclusive {
  std::string rule;
  /// Why, and how to capture better.
  std::string reason;
};

struct Diagnosis {
  /// Roots before their symptoms; otherwise by severity and time lost. Ids are indexes.
  std::vector<Finding> findings;
  std::vector<Inconclusive> inconclusive;
};

}  // namespace rdmascope
