// When each of the first faults showed, so that the other charts can be read against them.

/** @typedef {{label: string, isError: boolean, spans: number[][]}} Fault From chart_data.cpp. */

defineChart('findings', (charts, /** Fault[] */ faults) => {
  const kinds = [{label: 'warning', colour: 'amber'}, {label: 'error', colour: 'red'}]
      .filter((_, kind) => faults.some(({isError}) => Number(isError) === kind));
  charts.addLanes({title: 'Faults', kinds,
    lanes: faults.map(({label, isError, spans}) => ({label,
      spans: spans.map(([from, to]) => ({from, to, kind: isError ? kinds.length - 1 : 0}))}))});
}, 35);
