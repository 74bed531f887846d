// The latency of storage commands against time, coloured by who held them longest.

/**
 * @typedef {Object} StoragePair
 * @property {string} title
 * @property {number[][]} bins For each stretch of time: when its slowest command was sent, that
 *     command's frame, the number of commands, their mean latency, and the slowest one's time in
 *     the target, the network and the initiator.
 */

const HOLDERS = [
  {label: 'held by the target', colour: 'red'},
  {label: 'held by the network', colour: 'blue'},
  {label: 'held by the initiator', colour: 'amber'},
];

/**
 * @param {number[]} bin
 * @return {{holder: number, point: Point}} The mark for the bin's slowest command.
 */
function slowestOf([time, frame, commands, , ...held]) {
  const [target, network, initiator] = held.map(FORMATS.duration);
  const note = `frame ${frame}${commands > 1 ? `, the slowest of ${commands}` : ''}: ` +
      `target ${target}, network ${network}, initiator ${initiator}`;
  return {holder: held.indexOf(Math.max(...held)), point: [time, held[0] + held[1] + held[2], note]};
}

defineChart('storage', (charts, pairs) => {
  for (const {title, bins} of pairs) {
    const slowest = bins.map(slowestOf);
    const series = HOLDERS.map((style, index) => ({
      ...style,
      size: 3,
      points: slowest.filter(({holder}) => holder === index).map(({point}) => point),
    })).filter(({points}) => points.length > 0);
    const merged = bins.some(([, , commands]) => commands > 1);
    // A mean that is close to the slowest would only hide its dot.
    const means = bins.filter(([, , , mean], index) => mean < 0.7 * slowest[index].point[1]);
    if (means.length > 0) {
      series.unshift({label: 'mean, where far lower', colour: 'grey', marks: 'rings', size: 2,
        points: means.map(([time, , , mean]) => [time, mean])});
    }
    charts.addPlot({title, format: FORMATS.duration, log: true, series,
      note: merged ? 'Each dot is the slowest command of its stretch of time.' :
          'Each dot is a command, at the time when it was sent.'});
  }
});
