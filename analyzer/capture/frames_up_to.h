#pragma once

#include <memory>
#include <utility>

#include "capture/source.h"

namespace rdmascope {

/// The frames of another source, up to a given one.
class FramesUpTo : public FrameSource {
 public:
  FramesUpTo(std::unique_ptr<FrameSource> source, FrameNumber last)
      : source_{std::move(source)}, last_{last} {}

  bool next(FrameBatch& batch) override {
    if (passed_ || !source_->next(batch)) return false;
    passed_ = batch.frames.back().number >= last_;
    std::erase_if(batch.frames, [&](const Frame& frame) { return frame.number > last_; });
    return !batch.frames.empty();
  }
  const CaptureInfo& info() const override { return source_->info(); }
  std::optional<double> progress() const override { return source_->progress(); }
  bool reached_last() const { return passed_; }

 private:
  std::unique_ptr<FrameSource> source_;
  FrameNumber last_;
  bool passed_ = false;
};

}  // namespace rdmascope
