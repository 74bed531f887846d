#include "watch/metrics_server.h"

#include "base/error.h"

#ifdef RDMASCOPE_HAS_LIBEVENT
#include <arpa/inet.h>
#include <event2/buffer.h>
#include <event2/event.h>
#include <event2/http.h>
#include <event2/listener.h>
#include <fmt/format.h>
#include <netinet/in.h>

#include <atomic>
#include <cerrno>
#include <chrono>
#include <cstring>
#include <string_view>
#include <thread>
#include <utility>

#include "options/arguments.h"

namespace rdmascope::watch {
namespace {

struct Endpoint {
  /// As a URL has it.
  std::string host;
  union {
    sockaddr_in6 v6 = {};
    sockaddr_in v4;
    sockaddr any;
  };

  bool is_v6() const { return host.starts_with('['); }
  socklen_t size() const { return is_v6() ? sizeof v6 : sizeof v4; }
};

/// No name is looked up, and no address is assumed: the metrics name every host of the fabric.
Endpoint parse_endpoint(const std::string& text) {
  const auto refusal = [&] {
    return UsageError{fmt::format(
        "--metrics takes an address and a port, such as 127.0.0.1:9464, [::1]:9464 or, to serve "
        "every network, 0.0.0.0:9464; not '{}'",
        text)};
  };
  const std::size_t colon = text.rfind(':');
  if (colon == std::string::npos || text.ends_with(']')) throw refusal();
  Endpoint endpoint;
  std::string& host = endpoint.host;
  host = text.substr(0, colon);
  if (host == "localhost") host = "127.0.0.1";
  const bool valid =
      endpoint.is_v6()
          ? host.ends_with(']') && inet_pton(AF_INET6, host.substr(1, host.size() - 2).c_str(),
                                             &endpoint.v6.sin6_addr) == 1
          : inet_pton(AF_INET, host.c_str(), &endpoint.v4.sin_addr) == 1;
  if (!valid) throw refusal();
  const auto port =
      static_cast<std::uint16_t>(whole_number("metrics", text.substr(colon + 1), 0, UINT16_MAX));
  endpoint.any.sa_family = endpoint.is_v6() ? AF_INET6 : AF_INET;
  (endpoint.is_v6() ? endpoint.v6.sin6_port : endpoint.v4.sin_port) = htons(port);
  return endpoint;
}

}  // namespace

struct MetricsServer::Parts {
  static void answer(evhttp_request* request, void* self) noexcept {
    try {
      const std::string text = static_cast<Parts*>(self)->page();
      evhttp_add_header(evhttp_request_get_output_headers(request), "Content-Type",
                        "text/plain; version=0.0.4; charset=utf-8");
      if (evhttp_request_get_command(request) == EVHTTP_REQ_GET)
        evbuffer_add(evhttp_request_get_output_buffer(request), text.data(), text.size());
      evhttp_send_reply(request, HTTP_OK, "OK", nullptr);
    } catch (const std::exception&) {
      evhttp_send_error(request, HTTP_INTERNAL, nullptr);
    }
  }

  void serve() const {
    // libevent is used without its locks, so the loop is not woken but ends now and then.
    constexpr timeval turn{0, 100'000};
    while (!ending) {
      event_base_loopexit(base.get(), &turn);
      event_base_dispatch(base.get());
    }
  }

  std::function<std::string()> page;
  std::unique_ptr<event_base, void (*)(event_base*)> base{event_base_new(), event_base_free};
  std::unique_ptr<evhttp, void (*)(evhttp*)> http{nullptr, evhttp_free};
  std::atomic<bool> ending = false;
  std::thread thread;
};

MetricsServer::MetricsServer(const std::string& endpoint, std::function<std::string()> page)
    : parts_{std::make_unique<Parts>()} {
  Endpoint address = parse_endpoint(endpoint);
  Parts& parts = *parts_;
  parts.page = std::move(page);
  if (parts.base) parts.http.reset(evhttp_new(parts.base.get()));
  constexpr unsigned flags = LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC | LEV_OPT_REUSEABLE;
  evconnlistener* listener =
      parts.http ? evconnlistener_new_bind(parts.base.get(), nullptr, nullptr, flags, -1,
                                           &address.any, static_cast<int>(address.size()))
                 : nullptr;
  if (listener == nullptr)
    throw InputError{fmt::format("cannot serve metrics on {}: {}", endpoint, std::strerror(errno))};
  evhttp* http = parts.http.get();
  evhttp_bind_listener(http, listener);
  // With no descriptor left, accepting would fail without rest.
  evconnlistener_set_error_cb(listener, [](evconnlistener*, void*) {
    std::this_thread::sleep_for(std::chrono::milliseconds{100});
  });
  evhttp_set_allowed_methods(http, EVHTTP_REQ_GET | EVHTTP_REQ_HEAD);
  evhttp_set_max_headers_size(http, 16 << 10);
  evhttp_set_max_body_size(http, 0);
  evhttp_set_timeout(http, 10);
  evhttp_set_cb(http, "/metrics", Parts::answer, &parts);

  socklen_t size = address.size();
  getsockname(evconnlistener_get_fd(listener), &address.any, &size);
  url_ = fmt::format("http://{}:{}/metrics", address.host,
                     ntohs(address.is_v6() ? address.v6.sin6_port : address.v4.sin_port));
  parts.thread = std::thread{[&parts] { parts.serve(); }};
}

MetricsServer::~MetricsServer() {
  parts_->ending = true;
  parts_->thread.join();
}

}  // namespace rdmascope::watch

#else

namespace rdmascope::watch {

struct MetricsServer::Parts {};

MetricsServer::MetricsServer(const std::string&, std::function<std::string()>) {
  throw InputError{
      "--metrics is not available, since this rdmascope was built without libevent; --events and "
      "--on-finding are"};
}

MetricsServer::~MetricsServer() = default;

}  // namespace rdmascope::watch

#endif
