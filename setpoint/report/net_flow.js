// Net Flow, as in decision/ranking/net_flow.py, which is its oracle in the tests.

// The given points, best first. Each objective has its `costs` by point, a `weight` and three `thresholds`.
function byNetFlow(points, objectives) {
  const total = objectives.reduce((sum, each) => sum + each.weight, 0);
  const shares = objectives.map(each => total ? each.weight / total : 1 / objectives.length);
  const count = points.length, scores = new Float64Array(count);
  const costs = objectives.map(each => Float64Array.from(points, point => each.costs[point]));
  const concordance = new Float64Array(count), unopposed = new Float64Array(count);
  for (let i = 0; i < count; i++) {
    concordance.fill(0);
    unopposed.fill(1);
    objectives.forEach(({thresholds: [indifference, preference, veto]}, m) => {
      for (let j = 0; j < count; j++) {
        const worse = costs[m][i] - costs[m][j];
        concordance[j] += shares[m] * (1 - ramp(worse, indifference, preference));
        const discordance = ramp(worse, preference, veto);
        unopposed[j] *= 1 - discordance * discordance * discordance;
      }
    });
    for (let j = 0; j < count; j++) {
      scores[i] += concordance[j] * unopposed[j];
      scores[j] -= concordance[j] * unopposed[j];
    }
  }
  // Ties keep the study's order, whatever the order of the additions did to their last digits.
  const settled = scores.map(score => Math.round(score * 1e9));
  return points.map((_, place) => place).sort((a, b) => settled[b] - settled[a]).map(place => points[place]);
}

function ramp(value, start, end) {
  return value > start ? Math.min((value - start) / (end - start), 1) : 0;
}
