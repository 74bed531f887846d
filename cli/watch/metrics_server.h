#pragma once

#include <functional>
#include <memory>
#include <string>

namespace rdmascope::watch {

/// Answers GET /metrics on a thread of its own, on one address and no other.
class MetricsServer {
 public:
  /// `endpoint` is "127.0.0.1:9464" or "[::1]:9464"; port 0 takes any free one. Throws UsageError
  /// or InputError.
  MetricsServer(const std::string& endpoint, std::function<std::string()> page);
  MetricsServer(const MetricsServer&) = delete;
  MetricsServer& operator=(const MetricsServer&) = delete;
  ~MetricsServer();

  const std::string& url() const { return url_; }

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
  std::string url_;
};

}  // namespace rdmascope::watch
