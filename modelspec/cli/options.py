"""The arguments and options of the commands."""

from typing import Annotated

from typer import Argument, Option

Model = Annotated[str, Argument(metavar="MODEL", help="The file that holds the model, or a formula in quotes.")]
Formula = Annotated[str, Argument(metavar="FORMULA", help='Such as "y ~ x + (1 | g)", or a file that holds one.')]
Data = Annotated[str | None, Argument(metavar="DATA", help="A CSV, TSV, Excel, Parquet, JSON or R file.")]
NewData = Annotated[str | None, Argument(metavar="DATA", help="The rows to predict for; by default the fitted ones.")]
AskedData = Annotated[str | None, Argument(metavar="DATA", help="The rows to ask about; by default the fitted ones.")]
SavedFit = Annotated[str, Argument(metavar="FIT", help="A fit saved by `modelspec fit -o`.")]
SavedFits = Annotated[list[str], Argument(metavar="FIT", help="Two or more fits of the same outcome.")]

Values = Annotated[
    list[str] | None, Option("--set", metavar="NAME=VALUE", help="Data, as W=6 or y=1,0,1. Can be repeated.")
]
EnsembleData = Annotated[
    str | None, Option("--data", metavar="FILE", help="The rows to predict for; by default the fitted ones.")
]
Sheet = Annotated[
    str | None,
    Option(metavar="NAME", help="A workbook's sheet: its name, or its position from 1. Or a table in .RData."),
]
Weights = Annotated[str | None, Option(metavar="COLUMN", help="A column that says how many times each row counts.")]
Dropna = Annotated[bool, Option("--dropna", help="Leave out rows with a missing value.")]
Seed = Annotated[int | None, Option(metavar="N", help="The same seed gives the same draws.")]

Family = Annotated[str | None, Option(metavar="NAME", help="A formula's family, such as poisson.")]
Link = Annotated[str | None, Option(metavar="NAME", help="A formula's link, such as probit.")]
Priors = Annotated[
    list[str] | None,
    Option("--prior", metavar="NAME=PRIOR", help='For a formula, as "x=Normal(0, 1)". Can be repeated.'),
]

Method = Annotated[str, Option(metavar="auto|nuts|quap|exact", help="auto is exact where it can be, else NUTS.")]
PriorDraws = Annotated[int, Option(metavar="N", help="Draws from the prior.")]
Draws = Annotated[int, Option(metavar="N", help="Draws in each chain.")]
Chains = Annotated[int, Option(metavar="N", help="The number of chains.")]
Cores = Annotated[int | None, Option(metavar="N", help="Chains run at once. It never changes the draws.")]
Tune = Annotated[int | None, Option(metavar="N", help="Tuning steps in each chain.")]
TargetAccept = Annotated[float | None, Option(metavar="P", help="Nearer to 1 gives smaller steps.")]
Checks = Annotated[bool, Option(help="Check the prior and the posterior.")]
Optimize = Annotated[bool, Option(help="Without it, PyMC samples the model as written.")]
Progress = Annotated[bool | None, Option(help="By default, a bar appears on a terminal in a long run.")]
Groups = Annotated[
    str, Option(metavar="fitted|typical|new", help="Each row's own effects, those at the centre, or a new group's.")
]
Prior = Annotated[bool, Option("--prior", help="Draw the parameters from the prior.")]
NewGroups = Annotated[bool, Option("--new-groups", help="Draw effects for labels that the fit has not seen.")]

Outcome = Annotated[str | None, Option(metavar="COLUMN", help="The outcome to score, where the fits share several.")]
Score = Annotated[
    str | None,
    Option(metavar="NAME", help="loo, waic, kfold, backtest (the default for a series) or, to compare, evidence."),
]
RowScore = Annotated[str, Option(metavar="loo|waic", help="PSIS-LOO, or WAIC with each row's penalty.")]
Folds = Annotated[int | None, Option("--k", metavar="N", help="Cross-validate in this many folds, in place of LOO.")]
Horizon = Annotated[int | None, Option(metavar="N", help="How many steps ahead a backtest forecasts; by default 1.")]
Start = Annotated[str | None, Option(metavar="TIME", help="The first time that a backtest forecasts.")]
By = Annotated[str | None, Option(metavar="COLUMN", help="Leave out whole groups of this column.")]

Conditions = Annotated[
    list[str] | None, Option("--prob", metavar="CONDITION", help='The probability of, say, "b > 0". Can be repeated.')
]
Expressions = Annotated[
    list[str] | None, Option("--estimate", metavar="EXPRESSION", help='Estimate, say, "exp(b)". Can be repeated.')
]
Chances = Annotated[
    list[str] | None,
    Option(metavar="NAME", help="The chance of each value of a discrete unknown, or each part of a mixture."),
]
CiProb = Annotated[float, Option(metavar="P", help="The probability inside each interval.")]
CiKind = Annotated[str, Option(metavar="eti|hdi", help="Equal-tailed or highest-density intervals.")]
VarNames = Annotated[
    list[str] | None, Option("--var-names", metavar="NAME", help="Summarise only this, in full. Can be repeated.")
]
AllRows = Annotated[bool, Option("--all-rows", help="Don't cut a long summary.")]
AllFindings = Annotated[bool, Option("--all-findings", help="Don't fold the findings that matter less.")]
Revise = Annotated[bool, Option("--revise", help="Try each change that a finding proposes, and show those that help.")]

Json = Annotated[bool, Option("--json", help="Print JSON instead of text.")]
Report = Annotated[str | None, Option(metavar="FILE.html", help="Also write a page with the verdicts and plots.")]
Plot = Annotated[str | None, Option(metavar="FILE", help="Also draw it, in this .png, .pdf or .svg file.")]
PriorPredictions = Annotated[
    str | None, Option(metavar="FILE", help="Also write what the prior predicts for each row, as `predict -o` does.")
]
FitOutput = Annotated[str | None, Option("--output", "-o", metavar="FIT", help="Save the fit, as a netCDF file.")]
TextOutput = Annotated[str | None, Option("--output", "-o", metavar="FILE", help="Write to this file.")]
TableOutput = Annotated[
    str | None, Option("--output", "-o", metavar="FILE", help="Write to this .csv, .tsv, .json or .parquet file.")
]
