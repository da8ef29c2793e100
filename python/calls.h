// How a call leaves Python, and how it is stopped.
#pragma once

#include <nanobind/nanobind.h>

#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include "twite/twite.hpp"

extern "C" void take_gil(PyThreadState* thread);  // In take_gil.c.

namespace twite_python {

// ---- The GIL -----------------------------------------------------------------------------------

template <typename Work>
void without_gil(const Work& work) {
  std::exception_ptr failure;
  PyThreadState* thread = PyEval_SaveThread();
  try {
    work();
  } catch (...) {
    failure = std::current_exception();
  }
  take_gil(thread);
  if (failure) std::rethrow_exception(failure);
}

// For a callback, inside without_gil on the same thread.
template <typename Work>
void with_gil(const Work& work) {
  std::exception_ptr failure;
  take_gil(PyGILState_GetThisThreadState());
  try {
    work();
  } catch (...) {
    failure = std::current_exception();
  }
  PyEval_SaveThread();
  if (failure) std::rethrow_exception(failure);
}

// Lets Ctrl-C into long work. Waiting for the GIL can take 5 ms, so it does not ask each time.
class SignalPoll {
 public:
  static constexpr std::chrono::milliseconds kInterval{100};

  // Call it often, without the GIL. Throws what a signal's handler raises.
  void operator()() {
    if (std::chrono::steady_clock::now() - last_ < kInterval) return;
    with_gil([] {
      if (PyErr_CheckSignals() != 0) throw nanobind::python_error();
    });
    last_ = std::chrono::steady_clock::now();
  }

 private:
  std::chrono::steady_clock::time_point last_ = std::chrono::steady_clock::now();
};

// ---- Cancelling --------------------------------------------------------------------------------

// Cancels any number of calls, each of which has a token of its own for its timeout.
class Canceller {
 public:
  // Ties a call's token to the canceller, if there is one, for the length of the call.
  class Tie {
   public:
    Tie(Canceller* canceller, twite::CancelToken& token) : canceller_(canceller), token_(&token) {
      if (!canceller_) return;
      const std::lock_guard lock(canceller_->mutex_);
      if (canceller_->cancelled_) token_->cancel();
      canceller_->tokens_.push_back(token_);
    }
    Tie(const Tie&) = delete;
    Tie& operator=(const Tie&) = delete;
    ~Tie() {
      if (!canceller_) return;
      const std::lock_guard lock(canceller_->mutex_);
      std::erase(canceller_->tokens_, token_);
    }

   private:
    Canceller* canceller_;
    twite::CancelToken* token_;
  };

  void cancel() {
    const std::lock_guard lock(mutex_);
    cancelled_ = true;
    for (twite::CancelToken* token : tokens_) token->cancel();
  }

  bool cancelled() {
    const std::lock_guard lock(mutex_);
    return cancelled_;
  }

 private:
  std::mutex mutex_;
  std::vector<twite::CancelToken*> tokens_;
  bool cancelled_ = false;
};

// What may end a call early, besides closing.
struct Limits {
  std::optional<double> timeout = std::nullopt;
  Canceller* canceller = nullptr;
};

// Runs `work(token)` without the GIL. The limits cancel that token.
template <typename Work>
void within(const Limits& limits, const Work& work) {
  without_gil([&] {
    twite::CancelToken token;
    if (limits.timeout) token.set_timeout(*limits.timeout);
    const Canceller::Tie tie(limits.canceller, token);
    work(token);
  });
}

// ---- Closing -----------------------------------------------------------------------------------

// An object that any thread may close at any time, even from inside one of its calls. The C
// interface forbids both starting a call once destruction has begun and destroying from a callback,
// so the calls in flight are counted here. All of its methods are called with the GIL.
template <typename T>
class Closable {
 public:
  // `lent` is the bytes of a model's file, which must outlive all that is made from that model.
  Closable(const char* closed_message, T object, nanobind::object lent)
      : closed_message_(closed_message), lent_(std::move(lent)), object_(std::move(object)) {}

  // Take it before the call that makes something from this object.
  nanobind::object lent() const { return lent_; }

  // Gives `work(object, token)`, which runs without the GIL.
  template <typename Work>
  auto call(const Limits& limits, const Work& work) {
    using Result = std::invoke_result_t<Work, T&, twite::CancelToken&>;
    if constexpr (std::is_void_v<Result>) {
      within(limits, [&](twite::CancelToken& token) {
        const Call in_flight(*this, token);
        work(object_.value(), token);
      });
    } else {
      std::optional<Result> result;
      call(limits, [&](T& object, twite::CancelToken& token) { result = work(object, token); });
      return std::move(result).value();
    }
  }

  // The same for `work(object)`, which cannot be cancelled.
  template <typename Work>
  auto call(const Work& work) {
    return call({}, [&](T& object, twite::CancelToken&) { return work(object); });
  }

  // The same under a token that the caller has made already. Closing cancels it.
  template <typename Work>
  auto call_under(twite::CancelToken& token, const Work& work) {
    std::optional<std::invoke_result_t<Work, T&>> result;
    without_gil([&] {
      const Call in_flight(*this, token);
      result = work(object_.value());
    });
    return std::move(result).value();
  }

  // Cancels the calls and waits for them. From inside one, it leaves the freeing to the last.
  void close() {
    bool freed = false;
    without_gil([&] {
      std::unique_lock lock(mutex_);
      closed_ = true;
      bool inside = false;
      for (const Call* in_flight : calls_) {
        in_flight->token->cancel();
        inside = inside || in_flight->thread == std::this_thread::get_id();
      }
      if (inside) return;
      call_ended_.wait(lock, [&] { return calls_.empty(); });
      object_.reset();
      freed = true;
    });
    if (freed) lent_.reset();
  }

 private:
  // One call in flight, during which `object_` stays.
  struct Call {
    Call(Closable& closable, twite::CancelToken& its_token) : owner(&closable), token(&its_token) {
      const std::lock_guard lock(owner->mutex_);
      if (owner->closed_)
        throw twite::Error(twite::Status::kInvalidArgument, owner->closed_message_);
      owner->calls_.push_back(this);
    }
    Call(const Call&) = delete;
    Call& operator=(const Call&) = delete;
    ~Call() {
      const std::lock_guard lock(owner->mutex_);
      std::erase(owner->calls_, this);
      if (!owner->closed_ || !owner->calls_.empty()) return;
      owner->object_.reset();
      owner->call_ended_.notify_all();
    }

    Closable* owner;
    twite::CancelToken* token;
    std::thread::id thread = std::this_thread::get_id();
  };

  const char* closed_message_;
  nanobind::object lent_;
  std::optional<T> object_;
  std::mutex mutex_;
  std::condition_variable call_ended_;
  std::vector<const Call*> calls_;
  bool closed_ = false;
};

}  // namespace twite_python
