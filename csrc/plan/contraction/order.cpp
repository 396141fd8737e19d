#include "plan/contraction/order.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <tuple>

namespace paddle_ops::contraction {
namespace {

// Every order of up to this many terms is tried. More are first cut down greedily.
constexpr size_t kMostSearched = 6;
// Writing an element and reading it back takes about as long as this many multiply-adds.
constexpr double kCostOfAnElement = 8;

double count(Labels labels, const std::vector<double>& lengths) {
  double product = 1;
  for (; labels; labels &= labels - 1) product *= lengths[__builtin_ctzll(labels)];
  return product;
}

struct Search {
  const std::vector<double>& lengths;
  std::vector<Step> best{};
  double least = std::numeric_limits<double>::infinity();

  void go_on_from(const Network& network, double spent) {
    if (!best.empty() && !(spent < least)) return;
    const std::vector<int>& waiting = network.waiting();
    if (waiting.size() == 1) {
      best = network.steps(), least = spent;
      return;
    }
    for (size_t j = 1; j < waiting.size(); ++j)
      for (size_t i = 0; i < j; ++i) {
        Network next = network;
        next.multiply(waiting[i], waiting[j]);
        const Labels all = network.axes_of(waiting[i]) | network.axes_of(waiting[j]);
        go_on_from(next, spent + count(all, lengths) +
                             kCostOfAnElement * count(next.steps().back().kept, lengths));
      }
  }
};

}  // namespace

Network::Network(std::vector<Labels> operands, Labels output)
    : terms_(std::move(operands)), output_(output), waiting_(terms_.size()) {
  std::iota(waiting_.begin(), waiting_.end(), 0);
  for (const int term : waiting_) terms_[term] &= needed_without(term, term);
}

Labels Network::needed_without(int x, int y) const {
  Labels needed = output_;
  for (const int term : waiting_)
    if (term != x && term != y) needed |= terms_[term];
  return needed;
}

void Network::multiply(int x, int y) {
  steps_.push_back({x, y, (terms_[x] | terms_[y]) & needed_without(x, y)});
  for (const int term : {x, y}) waiting_.erase(std::find(waiting_.begin(), waiting_.end(), term));
  waiting_.push_back(terms_.size());
  terms_.push_back(steps_.back().kept);
}

void Network::finish_cheaply(const std::vector<double>& lengths) {
  // The pair whose product frees the most memory, and of those the one with least work.
  while (waiting_.size() > kMostSearched) {
    std::vector<std::tuple<double, double, int, int>> growths;
    for (const int y : waiting_)
      for (const int x : waiting_)
        if (x < y)
          growths.emplace_back(count((terms_[x] | terms_[y]) & needed_without(x, y), lengths) -
                                   count(terms_[x], lengths) - count(terms_[y], lengths),
                               count(terms_[x] | terms_[y], lengths), x, y);
    const auto [growth, work, x, y] = *std::min_element(growths.begin(), growths.end());
    multiply(x, y);
  }
  Search search{lengths};
  search.go_on_from(*this, 0);
  for (size_t i = steps_.size(); i < search.best.size(); ++i)
    multiply(search.best[i].x, search.best[i].y);
}

}  // namespace paddle_ops::contraction
